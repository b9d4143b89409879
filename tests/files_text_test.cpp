// The readers of delimited text and Matrix Market.
#include <string>
#include <utility>
#include <vector>

#include "files/csv_output.hpp"
#include "files/formats.hpp"
#include "support/catch.hpp"

namespace files_text_test {

using namespace oamp;
using namespace oamp::tools;
using Faults = std::vector<std::pair<std::string, std::string>>;

template <class S>
void check_equal(MatrixData read, const Matrix<S>& expected) {
  REQUIRE(read.field() == field_of<S>);
  REQUIRE(read.rows() == expected.rows());
  REQUIRE(read.cols() == expected.cols());
  const Matrix<S> values = std::move(read).dense<S>();
  CHECK((values == expected));
}

template <class S>
void check_tables(const Matrix<S>& expected, const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    CAPTURE(text);
    check_equal(parse_delimited(text), expected);
  }
}

TEST_CASE("Every dialect of a table gives the same matrix") {
  check_tables<double>(
      Matrix<double>{{1.5, -2, 3e-3}, {4, 0.25, 600}},
      {"1.5,-2,3e-3\n4,0.25,600\n", "1.5, -2, 0.003\r\n4, .25, +600", "1.5,-2,3e-3,\r4,0.25,600,\r",
       "1.5,\t-2,\t3e-3\n4,\t0.25,\t600\n",
       "\xEF\xBB\xBF"
       "1,5;-2;3,0E-03\r\n4;0,25;600\r\n;;\r\n",
       "1,5\t-2\t0,003\n4\t0,25\t600\n", "1,5 -2 0,003\n4 0,25 600\n",
       "   1.5000000e+00  -2.0000000e+00   3.0D-03\n   4   0.25   600\n",
       "# made by savetxt\n\n1.5 -2 3e-3 # first\n\n% and\n4 0.25 600\n\n",
       "Run 3, second try\n,,\na,b,c\n1.5,-2,3e-3\n4,0.25,600\n",
       "2024 results\n1.5,-2,3e-3\n4,0.25,600\n",
       "sep=;\n\"a;b\";c;d\n1.5;\xE2\x88\x92"
       "2;3e-3\n4;0.25;600\n",
       "\"1,5\",\"-2\",\"0,003\"\n\"4\",\"0,25\",\"600\"\n",
       "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",1.5,-2,0.003\n\"2\",4,0.25,600\n",
       "\"V1\" \"V2\" \"V3\"\n\"1\" 1.5 -2 0.003\n\"2\" 4 0.25 600\n",
       ",0,1,2\n0,1.5,-2,0.003\n1,4,0.25,600\n",
       "name,a,b,c\nfirst,1.5,-2,3e-3\nsecond,4,0.25,600\n", ",1.5,-2,3e-3\n,4,0.25,600\n"});
}

TEST_CASE("Row names are skipped, and the header names the columns of numbers") {
  const Matrix<double> expected{{1.5, 0}, {4, 5}, {7, 8}};
  using Names = std::vector<std::string>;
  for (const auto& [text, names] : std::vector<std::pair<std::string, Names>>{
           {"a b\n1 1.5 0\n2 4 5\n3 7 8\n", {"a", "b"}},
           {"a\tb\n0\t1.5\t0\n1\t4\t5\n2\t7\t8\n", {"a", "b"}},
           {"\"a\" \"b\"\n\"9\" 1.5 0\n\"2\" 4 5\n\"5\" 7 8\n", {"a", "b"}},
           {"Title\nid,a,b\nx,1.5,0\ny,4,5\nz,7,8\n", {"a", "b"}},
           {"1stFloor,\"2nd, \"\"top\"\"\"\n1.5,1e-400\n4,5\n7,8\n", {"1stFloor", "2nd, \"top\""}},
           {"900nm;902nm\n1.5;0\n4;5\n7;8\n", {"900nm", "902nm"}},
           {"Title\n1.5,0\n4,5\n7,8\n", {}}}) {
    const std::string& table = text;
    CAPTURE(table);
    for (const RowNames stated : {RowNames::unstated, RowNames::yes, RowNames::no}) {
      check_equal(parse_delimited(table, stated), expected);
    }
    const bool named = parse_delimited(table).column_names() == names;
    CHECK(named);
  }
  check_tables<double>(Matrix<double>{{1.0}, {2.0}, {3.0}}, {"1stFloor\n1\n2\n3\n"});
}

TEST_CASE("A first column that could be names or values needs the user's word") {
  const Matrix<double> rest{{1.5, 0}, {4, 5}, {7, 8}};
  const auto table = [](const std::string& head, const std::vector<std::string>& first) {
    return head + first[0] + ",1.5,0\n" + first[1] + ",4,5\n" + first[2] + ",7,8\n";
  };
  for (const std::string& text :
       {table("", {"0", "1", "2"}), table("", {"1", "2", "3"}), table("id,a,b\n", {"0", "1", "2"}),
        table("id,0,1\n", {"0", "1", "2"}), table("a,b\n", {"9", "2", "5"}),
        table("", {"TRUE", "FALSE", "TRUE"}), table("", {"$5", "$6", "$7"}),
        table("day,a,b\n", {"2024-01-01", "2024-01-02", "2024-01-03"})}) {
    CAPTURE(text);
    CHECK_THROWS_WITH(parse_delimited(text), ContainsSubstring("--row-names"));
    check_equal(parse_delimited(text, RowNames::yes), rest);
  }
  const Matrix<double> trend{{1, 1.5, 0}, {2, 4, 5}, {3, 7, 8}};
  check_equal(parse_delimited(table("t,a,b\n", {"1", "2", "3"}), RowNames::no), trend);
  check_equal(parse_delimited(table("", {"1.0", "2.0", "3.0"})), trend);
}

TEST_CASE("Text in a CSV cell stays text") {
  CHECK(csv_text("age") == "age");
  CHECK(csv_text("a-b") == "a-b");
  CHECK(csv_text("a,\"b\"\n") == "\"a,\"\"b\"\"\n\"");
  CHECK(csv_text(" =1") == "\"' =1\"");
  for (const std::string start : {"=", "+", "-", "@"})
    CHECK(csv_text(start + "A1") == "'" + start + "A1");
}

TEST_CASE("One column is told from two") {
  check_tables<double>(
      Matrix<double>{{1.5}, {2.05}, {3}},
      {"1.5\n2.05\n3", "y\n1.5\n2.05\n3\n", "\"x\"\n1,5\n2,05\n3\n", "1,5;\n2,05\n3\n",
       "Title\n\"\"\ny\n1.5\n2.05\n3\n", ",0\n0,1.5\n1,2.05\n2,3\n"});
  check_tables<double>(Matrix<double>{{1, 5}, {2, 7}},
                       {"1, 5\n2,7\n", "a,b\n1,5\n2,7\n", "1.0,5\n2,7\n"});
}

TEST_CASE("Complex numbers are read as each program spells them") {
  check_tables<Complex>(
      Matrix<Complex>{{{3, 0}, {1, 2}}, {{0, -2}, {-1e-3, -4e5}}},
      {"3,1+2i\n-2i,-1e-3-4e+5i\n", " (3+0j)  (1+2j)\n (-2j)  (-1e-3+-4e5j)\n",
       "3 + 0i   1 + 2i\n0 - 2i  -1e-3 - 4e5i\n", "3;1+2i\n-2i;-0,001-4e5i\n",
       "3, 1 + 2im\n-2im, -1e-3 - 4e5im\n", "(3,0) (1,2)\n(0,-2) (-1e-3,-4e5)\n"});
}

TEST_CASE("A faulty or ambiguous table is refused with its line and cause") {
  for (const auto& fault : Faults{{"1,2,3\n4,5\n", "line 2: the row ends at column 2"},
                                  {"1,2,3\n\n4,5,6,7\n", "line 3: the row ends at column 4"},
                                  {"1,2,3\n4,,6\n", "line 2, column 2: the cell is empty"},
                                  {",2,3\n4,5,6\n", "line 1, column 1: the cell is empty"},
                                  {"a,b,c\n1,2,\n4,5,\n", "line 2, column 3: the cell is empty"},
                                  {"1\n\"\"\n3\n", "line 2, column 1: the cell is empty"},
                                  {"1 2\nNaN 4\n", "line 2, column 1: 'NaN' is not a finite"},
                                  {"1 2\n3 1e999\n", "line 2, column 2: '1e999'"},
                                  {"n/a\n1\n", "line 1, column 1: 'n/a'"},
                                  {"1\n#N/A\n2\n", "line 2, column 1: '#N/A'"},
                                  {"1.2x\n1\n", "line 1, column 1: '1.2x'"},
                                  {"about 0.8\n1\n", "line 1"},
                                  {"a,1.5\nb,2\nTotal,3.5\n", "line 3: 'total' may sum up"},
                                  {"12 kg\n1\n", "line 1"},
                                  {"gene,0,1,2\nabc,0.5,1,2\n", "may be column numbers"},
                                  {"1,oops,3\n4,5,6\n", "line 1, column 2: 'oops'"},
                                  {"l,2,3\n4,5,6\n", "line 1, column 1: 'l'"},
                                  {"1,5\n2,7\n", "line 1: '1,5' may be one number or two"},
                                  {"1,234\t5\n6\t7\n", "decimals or thousands"},
                                  {"1.234;5\n6,5;7\n", "use one decimal mark"},
                                  {"0,1,2\n0.5,1.5,2.5\n", "line 1: 0, 1, 2 ... may be column"},
                                  {"a,b\n", "no row of numbers"},
                                  {"# nothing\n", "no numbers"},
                                  {std::string("1\0\n\0", 4), "not UTF-8"}}) {
    CHECK_THROWS_WITH(parse_delimited(fault.first), ContainsSubstring(fault.second));
  }
}

MatrixData market(const std::string& text) {
  return parse_matrix_market("%%MatrixMarket matrix " + text);
}

TEST_CASE("Matrix Market files are read with their symmetries") {
  using Real = Matrix<double>;
  check_equal(market("array real general\n% note\n\n2 3\n1\n2\n3\n4\n5\n6"),
              Real{{1, 3, 5}, {2, 4, 6}});
  check_equal(market("ARRAY Integer Symmetric\r\n2 2\r\n1\r\n2\r\n3\r\n"), Real{{1, 2}, {2, 3}});
  check_equal(market("array real skew-symmetric\n2 2\n7\n"), Real{{0, -7}, {7, 0}});
  check_equal(market("coordinate pattern symmetric\n2 2 2\n1 1\n2 1\n"), Real{{1, 1}, {1, 0}});
  check_equal(market("coordinate real general\n2 2 2\n1 2 1\n1 2 2\n"), Real{{0, 3}, {0, 0}});
  const Matrix<Complex> hermitian{{{1, 0}, {2, -3}}, {{2, 3}, {0, 0}}};
  check_equal(market("array complex hermitian\n2 2\n1 0\n2 3\n0 0\n"), hermitian);
  check_equal(market("coordinate complex hermitian\n2 2 2\n1 1 1 0\n2 1 2 3\n"), hermitian);
}

TEST_CASE("A coordinate file stays sparse") {
  const std::string text = "coordinate real general\n1000000 2000000 1\n7 9 2.5\n";
  REQUIRE(market(text).is_sparse());
  const auto matrix = market(text).sparse<double>();
  CHECK(matrix.nonZeros() == 1);
  CHECK(matrix.coeff(6, 8) == 2.5);
  CHECK_THROWS_WITH(market(text).dense<double>(), ContainsSubstring("needs 16000 GB"));
}

TEST_CASE("A faulty Matrix Market file is refused with its line and cause") {
  for (const auto& fault :
       Faults{{"array real\n", "line 1: expected a banner"},
              {"array pattern general\n", "unknown field"},
              {"array real general\n2 2\n1\n2\n3\n", "line 5: the file is truncated after 3 of 4"},
              {"array real general\n1 1\n1\n2\n", "line 4: there are more than the 1"},
              {"array real general\n90000 90000\n1\n", "cannot fit"},
              {"array real general\n1 1\nnan\n", "line 3: 'nan' is not a finite number"},
              {"array real symmetric\n2 3\n", "must be square"},
              {"coordinate real general\n2 2 1\n0 1 5\n", "the row must be from 1 to 2"},
              {"coordinate complex general\n2 2 1\n1 1 5\n", "expected 4 numbers"},
              {"coordinate real symmetric\n2 2 2\n1 2 5\n2 1 5\n", "entries in both"},
              {"coordinate real skew-symmetric\n2 2 1\n1 1 5\n", "contradicts the symmetry"}}) {
    CHECK_THROWS_WITH(market(fault.first), ContainsSubstring(fault.second));
  }
}

}  // namespace files_text_test
