#pragma once

#include <CLI/CLI.hpp>
#include <iostream>
#include <oamp/core/function_ref.hpp>

#include "files/row_names.hpp"

namespace oamp::tools {

/// What every tool's exit status means.
enum ExitStatus : int { exit_success = 0, exit_untrusted = 1, exit_bad_input = 2 };

/// Adds `--row-names yes|no`, for a tool that reads tables.
void add_row_names_flag(CLI::App& app, RowNames& row_names);

/// Parses the command line, then returns the status of `work`. Every numeric flag is read by
/// cli/numbers.hpp. A bad flag, an exception or a failed write to standard output becomes one
/// message on standard error, and `exit_bad_input`.
int run_tool(CLI::App& app, int argc, char** argv, FunctionRef<int()> work);

}  // namespace oamp::tools
