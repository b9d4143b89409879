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
TEMPLATE Posterior<NUMBER> GaussianMixture::posterior_of<NUMBER>(ConstVectorRef<NUMBER>, EntryNoise, double) const;
TEMPLATE double GaussianMixture::learn_from<NUMBER>(ConstVectorRef<NUMBER>, EntryNoise);
TEMPLATE Vector<NUMBER> GaussianMixture::sample_from<NUMBER>(ConstVectorRef<NUMBER>, EntryNoise, Random&) const;
TEMPLATE std::optional<detail::StartingMessage<NUMBER>> detail::memory_start<NUMBER>(const System<NUMBER>&, ConstVectorRef<NUMBER>, double, detail::SignalStage<NUMBER>::Denoise);
TEMPLATE detail::ConvexResult<NUMBER> detail::solve_l1<NUMBER>(const System<NUMBER>&, ConstVectorRef<NUMBER>, const L1&, const RunOptions&, const detail::OnStep&);
TEMPLATE class detail::Design<NUMBER>;
TEMPLATE class detail::Search<NUMBER>;
TEMPLATE class detail::Attempt<NUMBER, GaussianMixture>;
TEMPLATE class detail::Problem<NUMBER>;
TEMPLATE std::vector<detail::Answer<NUMBER>> detail::solve_linear<NUMBER>(const detail::Given<NUMBER>&, ConstMatrixRef<NUMBER>, const detail::StatedPrior<NUMBER>*, const RecoverOptions&);
TEMPLATE detail::Answer<NUMBER> detail::solve_by_rows<NUMBER>(const detail::Given<NUMBER>&, ConstVectorRef<NUMBER>, detail::ChannelRule<NUMBER>, double, const detail::StatedPrior<NUMBER>*, RecoverOptions);
TEMPLATE class detail::PhaseSearch<NUMBER, Gaussian>;

}  // namespace oamp

#undef NUMBER
