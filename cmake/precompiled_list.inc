// One line for each heavy template that depends only on the number type; its header goes in
// precompiled.hpp. This file is read once for each NUMBER. Only functions that are not inline gain:
// free function templates, and members defined outside their class.
namespace oamp {

TEMPLATE void detail::require_finite<NUMBER>(const char*, ConstMatrixRef<NUMBER>);
TEMPLATE void detail::multiply<NUMBER>(MatrixRef<NUMBER>, detail::Update, detail::Form,
                                       ConstMatrixRef<NUMBER>, ConstMatrixRef<NUMBER>);
TEMPLATE void detail::update_lower<NUMBER>(MatrixRef<NUMBER>, NUMBER, ConstMatrixRef<NUMBER>,
                                           ConstMatrixRef<NUMBER>);
TEMPLATE Operator<NUMBER> detail::dense_operator<NUMBER>(detail::DenseStorage<NUMBER>);
TEMPLATE System<NUMBER> detail::dense_system<NUMBER>(const detail::DenseStorage<NUMBER>&,
                                                     const PrepareOptions&);
TEMPLATE System<NUMBER> detail::operator_system<NUMBER>(Operator<NUMBER>, const PrepareOptions&);

}  // namespace oamp

#undef NUMBER
