#include "report/process.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

extern char** environ;  // NOLINT(readability-redundant-declaration): only glibc declares it.

namespace oamp::tools {
namespace {

struct CloseStream {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using Stream = std::unique_ptr<std::FILE, CloseStream>;

[[noreturn]] void throw_system_error(int code, const std::string& action) {
  throw std::system_error(code, std::generic_category(), "cannot " + action);
}

/// A nameless file, positioned at its start. Unlike a pipe it can neither fill up nor break.
Stream temporary_stream(const std::string& text) {
  Stream file(std::tmpfile());
  if (!file || std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() ||
      std::fseek(file.get(), 0, SEEK_SET) != 0 || std::fflush(file.get()) != 0) {
    throw_system_error(errno, "write a temporary file");
  }
  return file;
}

std::string contents_of(const Stream& file) {
  std::rewind(file.get());
  std::string text;
  std::array<char, 4096> block{};
  while (const std::size_t size = std::fread(block.data(), 1, block.size(), file.get())) {
    text.append(block.data(), size);
  }
  return text;
}

}  // namespace

std::optional<ProcessResult> run_process(std::vector<std::string> arguments,
                                         const std::string& input) {
  const std::array streams{temporary_stream(input), temporary_stream(""), temporary_stream("")};
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int descriptor = STDIN_FILENO;
  for (const Stream& stream : streams) {
    posix_spawn_file_actions_adddup2(&actions, fileno(stream.get()), descriptor++);
  }
  pid_t child = 0;
  const int failure = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure == ENOENT) return std::nullopt;
  if (failure != 0) throw_system_error(failure, "run " + arguments[0]);

  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) throw_system_error(errno, "wait for " + arguments[0]);
  }
  return ProcessResult{.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                       .output = contents_of(streams[1]),
                       .errors = contents_of(streams[2])};
}

}  // namespace oamp::tools
