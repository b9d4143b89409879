#pragma once

#include <optional>
#include <string>
#include <vector>

namespace oamp::tools {

/// What a program left behind.
struct ProcessResult {
  /// The exit status, or -1 if a signal ended it.
  int status = 0;
  std::string output{};
  std::string errors{};
};

/// Runs `arguments[0]`, looked up on the PATH, with no shell and with `input` as its standard
/// input. Returns nothing if there is no such program.
std::optional<ProcessResult> run_process(std::vector<std::string> arguments,
                                         const std::string& input = "");

}  // namespace oamp::tools
