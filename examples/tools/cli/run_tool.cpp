#include "cli/run_tool.hpp"

#include <csignal>
#include <exception>
#include <new>
#include <oamp/version.hpp>

#include "cli/numbers.hpp"
#include "files/csv_output.hpp"
#include "files/text.hpp"

namespace oamp::tools {
namespace {

/// Rewrites a number so that CLI11, which reads '0500' as octal and '' as zero, cannot misread it.
void read_as_decimal(CLI::Option& option) {
  const std::string type = option.get_type_name();
  if (type.starts_with("FLOAT")) {
    option.transform([](const std::string& text) {
      if (const auto value = parse_flag_real(text)) return csv_number(*value);
      throw CLI::ValidationError(quote(text) + " is not a number, such as 0.5 or 1e-3");
    });
  } else if (type.starts_with("INT") || type.starts_with("UINT")) {
    option.transform([is_signed = type.starts_with("INT")](const std::string& text) {
      const auto digits = parse_flag_integer(text);
      if (digits && (is_signed || !digits->starts_with('-'))) return *digits;
      throw CLI::ValidationError(quote(text) + " is not a whole number, such as 500 or 1e6");
    });
  }
}

int parse_and_run(CLI::App& app, int argc, char** argv, FunctionRef<int()> work) {
  try {
    for (CLI::Option* option : app.get_options()) read_as_decimal(*option);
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

}  // namespace

void add_row_names_flag(CLI::App& app, RowNames& row_names) {
  const auto note = [&](const std::string& word) {
    row_names = word == "yes" ? RowNames::yes : RowNames::no;
  };
  app.add_option_function<std::string>(
         "--row-names", note, "Whether a table's first column is row names, where that is unclear")
      ->check(CLI::IsMember({"yes", "no"}));
}

int run_tool(CLI::App& app, int argc, char** argv, FunctionRef<int()> work) {
  // Past a limit on file size, the write then fails and is cleaned up, as on a full disk.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  const int status = parse_and_run(app, argc, argv, work);
  if (std::cout.flush()) return status;
  std::cerr << app.get_name() << ": cannot write the report to standard output\n";
  return exit_bad_input;
}

}  // namespace oamp::tools
