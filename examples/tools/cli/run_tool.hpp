#pragma once

#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>
#include <new>
#include <oamp/core/function_ref.hpp>
#include <oamp/version.hpp>

namespace oamp::tools {

/// What every tool's exit status means.
enum ExitStatus : int { exit_success = 0, exit_untrusted = 1, exit_bad_input = 2 };

/// Parses the command line, then returns the status of `work`. A bad flag or an exception becomes
/// one message on standard error, and `exit_bad_input`.
inline int run_tool(CLI::App& app, int argc, char** argv, FunctionRef<int()> work) {
  try {
    app.set_version_flag("--version", oamp::version);
    app.parse(argc, argv);
    return work();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_success : exit_bad_input;
  } catch (const std::bad_alloc&) {
    std::cerr << app.get_name() << ": the problem does not fit in memory\n";
  } catch (const std::exception& error) {
    std::cerr << app.get_name() << ": " << error.what() << '\n';
  }
  return exit_bad_input;
}

}  // namespace oamp::tools
