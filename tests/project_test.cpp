#include <oamp/version.hpp>
#include <string>

#include "support/catch.hpp"
#include "support/reference.hpp"

TEST_CASE("The version's text and macros agree") {
  CHECK(oamp::version == std::to_string(OAMP_VERSION_MAJOR) + "." +
                             std::to_string(OAMP_VERSION_MINOR) + "." +
                             std::to_string(OAMP_VERSION_PATCH));
}

TEST_CASE("A reference table cannot be misread in silence") {
  const auto rows = oamp::test::read_reference("phase_retrieval.csv");
  CHECK(rows[1].text("quantity") == "weak_recovery_delta");
  CHECK_THAT(rows[1].number("value"), WithinRel(0.5));
  CHECK_THROWS(rows[1].number("delta"));
  CHECK_THROWS_WITH(rows[1].text("colour"), ContainsSubstring("colour"));
  CHECK_THROWS(oamp::test::read_reference("absent.csv"));
}
