#include "sartor/engines/feasibility.h"

#include "sartor/termination/certificates.h"
#include "sartor/termination/residual_evaluator.h"

namespace sartor {
namespace {

constexpr int kMaxIterations = 100;  // for each setting of the augmented Lagrangian
constexpr double kTargetGap = 1e-9;  // without an objective, the scaling gives the constraints a unit cost
constexpr Index kMaxSeparateTerms = kMaxIterations;  // each costs as much as an iteration's certificate

}  // namespace

Feasibility test_feasibility(const StandardForm& model, EngineMaker make_algorithm, double tolerance) {
  StandardForm constraints = model;
  constraints.q.blocks.clear();
  constraints.owners.clear();
  constraints.oracle = nullptr;
  for (Term& term : constraints.terms) term = term.domain_only();
  constraints.penalty = constraints.penalty.domain_only();
  LazyScaling scaling(constraints);
  const ResidualEvaluator evaluator(constraints, scaling);
  for (const Manner settings : {Manner{.rounds = Manner::brief, .least_distance = true},
                                Manner{.rounds = Manner::brief}, Manner{.rounds = Manner::brief, .uniform = true}}) {
    const std::unique_ptr<Engine> algorithm = make_algorithm({constraints, scaling, {}, {}, nullptr, settings});
    Iterate point;
    Vector magnitudes;
    bool continues = true;
    for (int iteration = 0; continues && iteration < kMaxIterations; ++iteration) {
      continues = algorithm->step({0, kTargetGap, tolerance}, point);
      if (evaluator.compute_primal_residual(point, evaluator.project_onto_domains(point)) <= tolerance)
        return {true, {}};
      magnitudes = point.x.cwiseAbs().cwiseMax(evaluator.compute_variable_scales(point.x));
      if (std::optional<Iterate> certificate = find_farkas_certificate(constraints, point.y, magnitudes))
        return {false, std::move(certificate)};
    }
    // If one term is infeasible by itself, the other multipliers tend to zero too slowly to be polished away.
    if (length(constraints.terms) > kMaxSeparateTerms) continue;
    for (const Term& term : constraints.terms) {
      Vector y = Vector::Zero(constraints.rows());
      part(y, term) = part(point.y, term);
      if (std::optional<Iterate> certificate = find_farkas_certificate(constraints, std::move(y), magnitudes))
        return {false, std::move(certificate)};
    }
  }
  return {};
}

}  // namespace sartor
