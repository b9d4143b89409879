// What all tools share, run as a user runs them: numbers in flags, row names and failed writes.
#include <filesystem>
#include <nlohmann/json.hpp>
#include <oamp/core/random.hpp>
#include <string>
#include <vector>

#include "files/matrix_file.hpp"
#include "report/process.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace files_tool_test {

using namespace oamp;
using namespace oamp::tools;

const std::string recover_tool = OAMP_BIN_DIR "/oamp-recover";
const std::string predict_tool = OAMP_BIN_DIR "/oamp-predict";

ProcessResult predict_with(const std::string& rows, const std::string& snr_db) {
  return run_process({predict_tool, "--ensemble", "iid", "--prior", "gaussian", "--iterations", "1",
                      "--cols", "1000", "--rows", rows, "--snr-db", snr_db})
      .value();
}

TEST_CASE("Numbers in flags are decimal, and never empty") {
  const ProcessResult plain = predict_with("500", "30");
  REQUIRE_THAT(plain.output, StartsWith("500 x 1000"));
  CHECK(predict_with("0500", "030").output == plain.output);
  CHECK(predict_with("5e2", "+3e1").output == plain.output);
  for (const std::string rows : {"", "1,000", "500.5", "0x10", "1e30", "99999999999999999999"}) {
    CHECK_THAT(predict_with(rows, "30").errors, ContainsSubstring("'" + rows + "' is not a whole"));
  }
  for (const std::string snr_db : {"", "3,5", "30dB"}) {
    const ProcessResult result = predict_with("500", snr_db);
    CHECK(result.status == 2);
    CHECK_THAT(result.errors, ContainsSubstring("--snr-db: '" + snr_db + "' is not a number"));
  }
}

TEST_CASE("--row-names settles every table, and the report gives the shape") {
  test::Scratch scratch;
  const std::string a = scratch.write("A.csv", "0,1.5,2\n1,4,-5\n2,7,8\n3,1,1\n");
  const std::string y = scratch.write("y.csv", "0,3.5\n1,-1\n2,15\n3,2\n");
  std::vector<std::string> command{
      recover_tool, "--matrix",           a, "--measurements", y, "--json",
      "--output",   scratch.path("x.npy")};
  const ProcessResult unsettled = run_process(command).value();
  CHECK(unsettled.status == 2);
  CHECK_THAT(unsettled.errors, ContainsSubstring("--row-names"));

  const bool names = GENERATE(true, false);
  command.insert(command.end(), {"--row-names", names ? "yes" : "no"});
  const auto report = nlohmann::json::parse(run_process(command).value().output);
  CHECK(report.at("rows").get<int>() == 4);
  CHECK(report.at("cols").get<int>() == (names ? 2 : 3));
  CHECK(read_matrix(scratch.path("x.npy")).cols() == (names ? 1 : 2));
}

TEST_CASE("A write that fails half way exits with 2, and keeps the old file") {
  test::Scratch scratch;
  const std::string name = GENERATE("x.mat", "x.npy", "x.csv");
  const Matrix<double> a = Random(1).normal(40, 20);
  write_matrix<double>(scratch.path("A.npy"), a);
  write_matrix<double>(scratch.path("y.npy"), a.lazyProduct(Random(2).normal(20, 20)));
  const ProcessResult result =
      run_process({"sh", "-c", R"(ulimit -f 2 && exec "$@")", "sh", recover_tool, "--matrix",
                   scratch.path("A.npy"), "--measurements", scratch.path("y.npy"), "--output",
                   scratch.write(name, "old")})
          .value();
  CHECK(result.status == 2);
  CHECK_THAT(result.errors, ContainsSubstring("cannot write"));
  CHECK(scratch.read(name) == "old");
  CHECK(std::distance(std::filesystem::directory_iterator(scratch.path("")), {}) == 3);
}

TEST_CASE("A sparse matrix takes no more memory than the guard assumes") {
  const auto run_within = [](const std::string& limit, Index bytes,
                             std::vector<std::string> words) {
    const std::string script =
        "ulimit " + limit + " " + std::to_string(bytes / 1024) + R"( && exec "$@")";
    words.insert(words.begin(),
                 {"env", "OMP_NUM_THREADS=1", "sh", "-c", script, "sh", recover_tool});
    return run_process(words).value();
  };
  constexpr Index cols = 300'000;
  constexpr Index assumed = solver_vectors * cols * Index{sizeof(double)};
  // Under a sanitizer, which reserves terabytes, no program starts within a limit.
  if (run_within("-v", assumed - 1024, {"--version"}).status != 0) return;

  test::Scratch scratch;
  const std::string a = "%%MatrixMarket matrix coordinate real general\n3 " + std::to_string(cols) +
                        " 3\n1 1 1\n2 5 2\n3 999 1\n";
  const std::vector<std::string> flags{"--matrix",       scratch.write("A.mtx", a),
                                       "--measurements", scratch.write("y.txt", "1.5\n2\n3\n"),
                                       "--output",       scratch.path("x.npy")};
  CHECK_THAT(run_within("-v", assumed - 1024, flags).errors, ContainsSubstring("matrix needs"));
  CHECK_THAT(run_within("-d", assumed, flags).output, ContainsSubstring("3 x 300000"));
}

TEST_CASE("A report that cannot be written exits with 2") {
  const ProcessResult result =
      run_process({"sh", "-c", R"(exec "$@" >&-)", "sh", predict_tool, "--ensemble", "iid",
                   "--prior", "gaussian", "--rows", "5", "--cols", "9"})
          .value();
  CHECK(result.status == 2);
  CHECK_THAT(result.errors, ContainsSubstring("cannot write the report"));
}

}  // namespace files_tool_test
