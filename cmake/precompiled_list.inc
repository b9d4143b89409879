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
TEMPLATE System<NUMBER> detail::matrix_system<NUMBER>(const detail::DenseStorage<NUMBER>&, const PrepareOptions&);
TEMPLATE System<NUMBER> detail::operator_system<NUMBER>(Operator<NUMBER>, const PrepareOptions&);

TEMPLATE double GaussianMixture::denoise_vector<NUMBER>(ConstVectorRef<NUMBER>, EntryNoise, VectorRef<NUMBER>) const;
TEMPLATE Posterior<NUMBER> GaussianMixture::posterior_of<NUMBER>(ConstVectorRef<NUMBER>, EntryNoise) const;
TEMPLATE double GaussianMixture::learn_from<NUMBER>(ConstVectorRef<NUMBER>, EntryNoise);
TEMPLATE Vector<NUMBER> GaussianMixture::sample_from<NUMBER>(ConstVectorRef<NUMBER>, EntryNoise, Random&) const;
TEMPLATE const detail::Diagnosis<NUMBER>& detail::diagnosis_of<NUMBER>(const System<NUMBER>&);
TEMPLATE std::optional<detail::StartingMessage<NUMBER>> detail::memory_start<NUMBER>(const System<NUMBER>&, ConstVectorRef<NUMBER>, double, detail::SignalStage<NUMBER>::Denoise);
TEMPLATE class detail::Strategy<NUMBER>;
TEMPLATE Result<Vector<NUMBER>> detail::search_phase<NUMBER>(Operator<NUMBER>, FunctionRef<System<NUMBER>()>, ConstMatrixRef<double>, const PhaseOptions&);

}  // namespace oamp

#undef NUMBER
