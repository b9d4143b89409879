#include <cmath>
#include <string>

#include "files/disk.hpp"
#include "report/figure.hpp"
#include "report/process.hpp"
#include "report/progress.hpp"
#include "support/catch.hpp"

namespace oamp::tools::report_test {

Figure two_curves() {
  return {.title = "Rates",
          .x = {.label = "SNR, dB"},
          .y = {.label = "rate", .scale = Scale::log},
          .series = {{.label = "say \"a\"",
                      .x = {1, 2, 3},
                      .y = {0.5, 0.01, 0},
                      .low = {0.25, 0, 0},
                      .high = {1, 0.02, 0.001},
                      .style = Style::line_and_markers},
                     {.label = "=b", .x = {1, 2}, .y = {0.1, 0.2}, .style = Style::dashed_line}}};
}

TEST_CASE("A figure's table holds every point") {
  CHECK(to_csv(two_curves()) == R"(series,"SNR, dB",rate,low,high
"say ""a""",1,0.5,0.25,1
"say ""a""",2,0.01,0,0.02
"say ""a""",3,0,0,0.001
'=b,1,0.1,,
'=b,2,0.2,,
)");
  CHECK_THROWS_WITH(to_csv({.series = {{.label = "odd", .x = {1}}}}), ContainsSubstring("odd"));
  CHECK_THROWS_WITH(write_text("no/such/folder.csv", ""), ContainsSubstring("no/such/folder.csv"));
}

TEST_CASE("A figure shows its text literally, with or without points") {
  Figure figure = two_curves();
  figure.title = "x_1^2 'a' `b` @c \\ <i>&amp;\nτ";
  if (GENERATE(false, true)) figure.series = {{.x = {1, std::nan("")}, .y = {0, 1}}};
  const auto svg = to_svg(figure);
  REQUIRE(svg.has_value() == run_process({"gnuplot", "--version"}).has_value());
  if (!svg) return;
  CHECK_THAT(*svg, ContainsSubstring(">x_1^2 'a' `b` @c \\ &#60;i&#62;&#38;amp; τ<"));
  CHECK_THAT(*svg, ContainsSubstring(">SNR, dB<"));
  CHECK((svg->find(">say \"a\"<") != std::string::npos) == (figure.series.size() == 2));
}

TEST_CASE("A process gets its input, and a missing one is no error") {
  CHECK(run_process({"cat"}, "$HOME; *").value().output == "$HOME; *");
  CHECK(run_process({"false"}).value().status == 1);
  CHECK(!run_process({"oamp-no-such-program"}));
}

TEST_CASE("Progress shows the time left") {
  CHECK(progress_line("job", 0, 5) == "job [------------------------]   0%");
  CHECK(progress_line("job", 0.5, 65) == "job [############------------]  50%  1m 05s left");
  CHECK_THAT(progress_line("job", 0.25, 2400), ContainsSubstring("2h 00m left"));
  CHECK_THAT(progress_line("job", 7, 9), ContainsSubstring("100%  0s left"));
}

}  // namespace oamp::tools::report_test
