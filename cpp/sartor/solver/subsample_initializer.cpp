#include "sartor/solver/subsample_initializer.h"

#include "sartor/engines/rounds.h"
#include "sartor/operators/submatrix.h"

namespace sartor {
namespace {

constexpr Index kStride = 8, kLeastRowsPerColumn = 15;

// The model's one loss on some of its rows, weighted to stand for all. `call` makes a loss that is not piecewise.
StandardForm on_rows(const StandardForm& model, const Call* call, const Indices& rows) {
  const Term& loss = model.terms[0];
  const Index count = length(rows);
  const double gain = 1.0 * model.rows() / count;
  PiecewiseTable table;
  if (const PiecewiseTable* all = table_of(loss)) {
    for (Index run = -1; const int i : rows)
      run >= 0 && i < all->ends[run] ? void(++table.ends.back()) : table.push(all->kinds[run = all->run_of(i)]);
  }
  const auto function =
      table_of(loss) ? std::make_shared<PiecewiseFunction>(std::move(table)) : call->make(call->shape_for(count, 1));
  const Term term(function, Vector::NullaryExpr(count, [&](Index k) { return gain * loss.weight(rows[k]); }),
                  Vector::NullaryExpr(count, [&](Index k) { return gain * loss.tilt(rows[k]); }));
  const Index n = model.columns();
  const Operator all = model.a.on_trust(),
                 a{count, n, {{Submatrix(all, rows, sequence(n)).pack(), {0, count}, {0, n}}}};
  StandardForm sample{a, model.q, gather(model.b, rows), {term}, model.penalty, model.constant, {}};
  sample.penalty.offset = count;
  return sample;
}

// One row from each stretch of `stride`, at a place that follows no pattern of the data.
Indices one_in(Index stride, Index rows) {
  Indices chosen(rows / stride);
  for (Index k = 0; k < length(chosen); ++k)
    chosen[k] = static_cast<int>(k * stride + (k * 2654435761u >> 16) % stride);
  return chosen;
}

}  // namespace

Vector compute_subsample_start(const Description& description, const Plan& plan, const StandardForm& model,
                               const Options& options, Runtime& runtime) {
  if (model.oracle || model.terms.size() != 1 || model.rows() < kStride * (kLeastRowsPerColumn * model.columns() + 500))
    return {};
  const Function& loss = model.terms[0].function();
  if (!loss.elementwise() || !loss.smooth() || has_quadratic_losses(model)) return {};
  const auto spec = std::ranges::find(description.terms, TermSpec::function, &TermSpec::kind);
  const Call* call = spec == description.terms.end() ? nullptr : &spec->call;
  if (call && std::ranges::count(description.terms, TermSpec::function, &TermSpec::kind) > 1) return {};

  const StandardForm sample = on_rows(model, call, one_in(kStride, model.rows()));
  if (!finite(sample.a.times(Vector::Ones(model.columns())))) return {};
  Options rough = options;
  rough.tolerance = 0.03, rough.max_iterations = 4, rough.log = {};
  const Vector first = compute_subsample_start(description, plan, sample, options, runtime);
  const Vector x = run_driver({.model = sample,
                               .methods = choose(plan, sample).methods,
                               .general = plan.general(),
                               .x = first,
                               .refines = false},
                              rough, runtime)
                       .point.x;
  if (x.size() != model.columns()) return {};

  // A sample that can be fitted perfectly leads far astray, which other rows show.
  const StandardForm others =
      on_rows(model, call, one_in(std::max(4 * kStride, model.rows() / 4000) + 1, model.rows()));
  return others.evaluate_objective(x) < others.evaluate_objective(model.within_bounds()) ? x : Vector();
}

}  // namespace sartor
