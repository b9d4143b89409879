#pragma once

#include <cmath>
#include <filesystem>
#include <oamp/recovery/recovery.hpp>
#include <ostream>
#include <string>
#include <vector>

#include "files/csv_output.hpp"
#include "files/disk.hpp"

namespace oamp::tools {

/// Writes a row for each entry of x. Without `names`, entries are numbered from 0, as columns are.
template <ToolNumber S>
void write_posterior(const std::filesystem::path& path, const Recovery<Matrix<S>>& result,
                     const std::vector<std::string>& names) {
  const Matrix<S>& x = result.estimate;
  replace_contents(path, [&](std::ostream& stream) {
    stream << "name,estimate,sd,nonzero_probability" << (x.cols() > 1 ? ",column\n" : "\n");
    for (Index k = 0; k < x.cols(); ++k) {
      for (Index j = 0; j < x.rows(); ++j) {
        stream << (std::ssize(names) == x.rows() ? csv_text(names[std::size_t(j)])
                                                 : std::to_string(j))
               << ',' << csv_number(x(j, k)) << ',' << csv_number(std::sqrt(result.variance(j, k)))
               << ',' << csv_number(result.nonzero_probability(j, k));
        stream << (x.cols() > 1 ? ',' + std::to_string(k) + '\n' : "\n");
      }
    }
  });
}

}  // namespace oamp::tools
