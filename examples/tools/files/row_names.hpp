#pragma once

namespace oamp::tools {

/// The user's word on a first column that could be row names or values, such as 1, 2, 3 ...
enum class RowNames { unstated, yes, no };

}  // namespace oamp::tools
