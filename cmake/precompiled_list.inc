// One line for each heavy template that depends only on the number type; its header goes in
// precompiled.hpp. This file is read once for each NUMBER. Only functions that are not inline gain:
// free function templates, and members defined outside their class.
namespace oamp {

TEMPLATE void detail::require_finite<NUMBER>(const char*, ConstMatrixRef<NUMBER>);

}  // namespace oamp

#undef NUMBER
