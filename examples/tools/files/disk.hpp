#pragma once

#include <filesystem>
#include <oamp/core/function_ref.hpp>
#include <ostream>
#include <string>
#include <string_view>

namespace oamp::tools {

/// The bytes of a regular file, mapped into memory for as long as this object lives.
class MappedFile {
 public:
  /// Throws std::invalid_argument with the system's reason.
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::string_view bytes() const { return {static_cast<char*>(data_), size_}; }

 private:
  void* data_ = nullptr;
  std::size_t size_ = 0;
};

/// The bytes of a regular file, which may be compressed by gzip.
std::string read_text(const std::filesystem::path& path);

/// The extension with its dot, in lower case.
std::string extension_of(const std::filesystem::path& path);

/// Throws unless `path` can be created or replaced. Call it before long work.
void require_writable(const std::filesystem::path& path);

/// Lets `write` fill a temporary file, which then takes the place of `path`. If `write` throws or
/// the disk is full, this throws and `path` is left as it was.
void replace_contents(const std::filesystem::path& path, FunctionRef<void(std::ostream&)> write);

/// `replace_contents` for a finished text.
void write_text(const std::filesystem::path& path, std::string_view text);

}  // namespace oamp::tools
