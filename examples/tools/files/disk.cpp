#include "files/disk.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <memory>
#include <oamp/core/errors.hpp>
#include <oamp/core/machine_memory.hpp>
#include <random>

#include "files/text.hpp"

namespace oamp::tools {

namespace fs = std::filesystem;

namespace {

struct OpenFile {
  OpenFile(const fs::path& path, int mode) : descriptor(open(path.c_str(), mode)) {
    if (descriptor < 0) detail::reject(std::strerror(errno));
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor); }

  int descriptor;
};

std::size_t size_of_input(const fs::path& path) {
  std::error_code error;
  const bool regular = fs::is_regular_file(path, error);
  if (error) detail::reject(error.message());
  if (!regular) detail::reject("not a regular file");
  if (fs::is_empty(path)) detail::reject("the file is empty");
  return fs::file_size(path);
}

}  // namespace

MappedFile::MappedFile(const fs::path& path) : size_(size_of_input(path)) {
  const OpenFile file(path, O_RDONLY);
  data_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.descriptor, 0);
  if (data_ == MAP_FAILED) detail::reject(std::strerror(errno));
}

MappedFile::~MappedFile() { munmap(data_, size_); }

std::string read_text(const fs::path& path) {
  std::string text;
  text.reserve(size_of_input(path));
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) detail::reject(std::strerror(errno));
  const double memory = detail::machine_memory();
  std::string block(std::size_t{1} << 16U, '\0');
  for (int size = 1; size > 0;) {
    size = gzread(file.get(), block.data(), unsigned(block.size()));
    int status = Z_OK;
    gzerror(file.get(), &status);  // The next read may clear it.
    if (status == Z_ERRNO) detail::reject(std::strerror(errno));
    if (status != Z_OK) detail::reject("the compressed file is truncated or damaged");
    text.append(block, 0, std::size_t(size));
    // Growing it takes twice its size, and its numbers as much again.
    if (3 * double(text.size()) > memory) detail::reject("the text does not fit in memory");
  }
  return text;
}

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

void replace_contents(const fs::path& path, FunctionRef<void(std::ostream&)> write) {
  require_writable(path);
  const fs::path target = fs::weakly_canonical(fs::absolute(path));  // Links are written through.
  const fs::path partial =
      target.parent_path() / (".oamp-" + std::to_string(std::random_device()()) + ".partial");
  try {
    std::ofstream stream(partial, std::ios::binary);
    write(stream);
    stream.close();
    // Some file systems find out that they are full only when made to store the bytes.
    if (!stream || fsync(OpenFile(partial, O_WRONLY).descriptor) != 0) {
      detail::reject(std::strerror(errno));
    }
    if (fs::exists(target)) fs::permissions(partial, fs::status(target).permissions());
    fs::rename(partial, target);
  } catch (const std::exception& error) {
    std::error_code ignored;
    fs::remove(partial, ignored);
    detail::reject("cannot write ", path.string(), ": ", error.what());
  }
}

void write_text(const fs::path& path, std::string_view text) {
  replace_contents(path, [&](std::ostream& stream) { stream << text; });
}

}  // namespace oamp::tools
