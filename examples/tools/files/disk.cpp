#include "files/disk.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <oamp/core/errors.hpp>
#include <random>

#include "files/text.hpp"

namespace oamp::tools {

namespace fs = std::filesystem;

MappedFile::MappedFile(const fs::path& path) {
  std::error_code error;
  const bool regular = fs::is_regular_file(path, error);
  if (error) detail::reject(error.message());
  if (!regular) detail::reject("not a regular file");
  size_ = fs::file_size(path);
  if (size_ == 0) detail::reject("the file is empty");

  const int descriptor = open(path.c_str(), O_RDONLY);
  if (descriptor < 0) detail::reject(std::strerror(errno));
  data_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int cause = errno;
  close(descriptor);
  if (data_ == MAP_FAILED) detail::reject(std::strerror(cause));
}

MappedFile::~MappedFile() { munmap(data_, size_); }

std::string extension_of(const fs::path& path) { return lower_case(path.extension().string()); }

void require_writable(const fs::path& path) {
  const fs::path target = fs::weakly_canonical(fs::absolute(path));
  const bool exists = fs::exists(target);
  if (exists && !fs::is_regular_file(target)) {
    detail::reject("cannot write ", path.string(), ": not a regular file");
  }
  // The trailing dot makes the call fail unless the parent is a directory.
  if (access((target.parent_path() / ".").c_str(), W_OK) != 0 ||
      (exists && access(target.c_str(), W_OK) != 0)) {
    detail::reject("cannot write ", path.string(), ": ", std::strerror(errno));
  }
}

void replace_file(const fs::path& path, FunctionRef<void(const fs::path&)> write) {
  require_writable(path);
  const fs::path target = fs::weakly_canonical(fs::absolute(path));  // Links are written through.
  const fs::path partial =
      target.parent_path() / (".oamp-" + std::to_string(std::random_device()()) + ".partial");
  try {
    write(partial);
    if (fs::exists(target)) fs::permissions(partial, fs::status(target).permissions());
    fs::rename(partial, target);
  } catch (const std::exception& error) {
    std::error_code ignored;
    fs::remove(partial, ignored);
    detail::reject("cannot write ", path.string(), ": ", error.what());
  }
}

void replace_contents(const fs::path& path, FunctionRef<void(std::ostream&)> write) {
  replace_file(path, [&](const fs::path& partial) {
    std::ofstream stream(partial, std::ios::binary);
    write(stream);
    stream.close();
    if (!stream) detail::reject(std::strerror(errno));
  });
}

}  // namespace oamp::tools
