#include "sartor/solver/algorithm_selector.h"

#include "sartor/engines/few_rows.h"
#include "sartor/engines/groups.h"
#include "sartor/functions/library.h"
#include "sartor/linalg/dense.h"
#include "sartor/linalg/runtime.h"
#include "sartor/operators/bulk.h"
#include "sartor/operators/column_cache.h"

namespace sartor {
namespace {

constexpr Index kFewConstraints = 32, kFewFree = 4, kFewRows = 1000;
constexpr double kSmall = 20'000;  // entries

constexpr char kNewton[] = "Newton", kInteriorPoint[] = "interior point";
constexpr char kColumns[] = "working set of columns", kRows[] = "working set of rows",
               kGroups[] = "working set of groups";
constexpr char kQuadratic[] = "working set of a quadratic", kLowRank[] = "low-rank Newton";

// What the choice depends on.
struct Structure {
  Index cornered_losses = 0, constraints = 0;  // rows
  Index curves = 0;                            // terms that are not piecewise
  bool plain_quadratic = true;                 // every loss is one parabola
  bool dense_rows, dense_quadratic;
  Index unpenalised = 0;
  bool ridge_penalty = true;

  explicit Structure(const StandardForm& model) {
    for (const Term& term : model.terms) {
      const PiecewiseTable* table = table_of(term);
      if (!table)
        plain_quadratic = false, cornered_losses += term.function().smooth() ? 0 : term.size() + kFewConstraints;
      curves += !table;
      if (!table) continue;
      table->for_runs(0, term.size(), [&](const Piecewise& f, Index begin, Index end) {
        plain_quadratic &= f.pieces.size() == 1 && f.is_smooth();
        if (!f.is_smooth()) (f.is_indicator() ? constraints : cornered_losses) += end - begin;
      });
    }
    model.penalties().for_runs(0, model.columns(), [&](const Piecewise& g, Index begin, Index end) {
      ridge_penalty &= g.pieces.size() == 1 && g.is_smooth();
      if (g.pieces[0].curvature == 0) unpenalised += end - begin;
    });
    const auto is_dense = [](const Operator& map) {
      return map.entries() >= std::min(5.0, 0.8 * map.columns) * map.rows;
    };
    dense_rows = model.rows() > constraints && is_dense(model.a);
    dense_quadratic = model.q.entries() >= 0.2 * square(model.columns());
  }
};

// For a dense or lazy quadratic with a few constraints. No methods if the general engines suit it better.
Choice choose_for_quadratic(const Plan& plan, const StandardForm& model) {
  constexpr Index kCheapToFactor = 1500;
  const Index n = model.columns();
  const bool smooth = model.penalty.function().smooth(), curved = least_curvatures(model).minCoeff() > 0;
  const Vector rest = model.minimize_penalties();
  const Index free = length(where(n, [&](Index j) { return is_free(model.penalties()[j], rest[j]); }));
  const bool storable = !is_lazy(model.q) || n <= kLargestToStore;
  const Method working_set{kQuadratic, plan.quadratic_working_set}, low_rank{kLowRank, plan.low_rank_newton};
  Choice choice{{working_set},
                "the objective is a dense quadratic with a few constraints, and the penalty or the bounds act on each "
                "variable alone, so only the columns of the variables that leave their corner are read"};
  if (free > kCheapToFactor && (curved ? is_lazy(model.q) : !storable)) {
    choice = {{low_rank, working_set},
              "the objective is a large quadratic whose variables are mostly free, so a low-rank factor steers each "
              "step, and one exact product corrects it"};
  } else if (smooth) {
    return {};
  } else if (!storable) {
    choice.methods.push_back(low_rank);
  }
  if (storable && plan.interior_point) choice.methods.push_back({kInteriorPoint, plan.interior_point});
  if (storable) choice.methods.push_back({kNewton, plan.newton});
  return choice;
}

}  // namespace

Plan filter_algorithms(Plan available, const Description& description) {
  if (description.smooth != kNone) {
    return {.local_search = available.local_search,
            .alternation = description.blocks.empty() ? nullptr : available.alternation};
  }
  bool is_nested = false;
  bool is_piecewise = true;
  bool is_elementwise = true;
  bool has_quadratic = false;
  bool has_groups = false;
  for (const TermSpec& term : description.terms) {
    is_nested |= term.level != kNone;
    is_piecewise &= term.kind != TermSpec::function;
    is_elementwise &= term.call.grouping == Grouping::entries;
    has_quadratic |= term.kind == TermSpec::quadratic;
    has_groups |= term.call.make == functions::norm2;
  }
  if (is_nested || !is_piecewise) available.interior_point = nullptr;
  if (is_nested || !is_elementwise) available.column_working_set = nullptr;
  if (is_nested || has_quadratic || !has_groups) available.group_working_set = nullptr;
  if (is_nested || has_quadratic || !is_elementwise) available.row_working_set = nullptr;
  if (is_nested || !has_quadratic || !is_piecewise) {
    available.quadratic_working_set = nullptr;
    available.low_rank_newton = nullptr;
  }
  available.local_search = nullptr;
  available.alternation = nullptr;
  return available;
}

Plan filter_subproblem_algorithms(const Plan& available, Description rest) {
  rest.terms.push_back({TermSpec::quadratic, kNone});
  return filter_algorithms(available, rest);
}

std::vector<Method> Plan::methods() const {
  if (local_search && alternation) return {{kAlternation, nullptr}, {kTape, nullptr}};
  if (local_search) return {{kTape, nullptr}};
  std::vector<Method> all{
      {kQuadratic, quadratic_working_set}, {kLowRank, low_rank_newton}, {kColumns, column_working_set},
      {kGroups, group_working_set},        {kRows, row_working_set},    {kNewton, newton},
      {kInteriorPoint, interior_point}};
  std::erase_if(all, [](const Method& method) { return !method.make; });
  return all;
}

Method Plan::general() const { return {kNewton, newton}; }

static Choice order_algorithms(const Plan& plan, const StandardForm& model) {
  const Structure structure(model);
  const Method newton = plan.general(), interior{kInteriorPoint, plan.interior_point};
  const auto in_order = [&](std::vector<Method> methods, const char* reason) {
    std::erase_if(methods, [](const Method& method) { return !method.make; });
    return Choice{std::move(methods), reason};
  };
  const bool smooth_rows = structure.cornered_losses + structure.constraints == 0;
  const double factor_cost = kProductCost * std::pow(model.columns(), 3) / 6;

  if (plan.quadratic_working_set && structure.dense_quadratic && !model.q.empty() && FewRows::describes(model)) {
    if (Choice choice = choose_for_quadratic(plan, model); !choice.methods.empty()) return choice;
  }
  if (plan.column_working_set && !model.penalty.function().smooth() && structure.cornered_losses == 0 &&
      structure.constraints <= std::min(kFewConstraints, model.columns() / 8) &&
      (model.q.empty() ? structure.dense_rows : structure.dense_quadratic)) {
    return in_order(
        {{kColumns, plan.column_working_set}, newton, interior},
        "the loss is smooth and the penalty or the bounds act on each variable alone, so only the variables "
        "that leave their corner need work");
  }
  if (plan.group_working_set && Groups::of(model)) {
    return in_order({{kGroups, plan.group_working_set}, newton},
                    "the loss is smooth and each norm holds a group of variables of its own, so only the groups that "
                    "leave zero need work");
  }
  const bool has_easy_dual = plan.row_working_set && structure.ridge_penalty && structure.unpenalised <= kFewFree &&
                             structure.dense_rows && structure.constraints <= kFewConstraints;
  const bool has_pieces = structure.curves == 0 && !structure.plain_quadratic;
  // With no corner to rest in, every row is visited. That beats Newton only on sparse rows, and takes one thread.
  const bool sweeps_pay = smooth_rows && structure.curves <= 1 && has_easy_dual &&
                          bulk_of(model.a).matrix.is_sparse() && parts_for(model.a.cost()) <= 2;
  if (has_easy_dual && (has_pieces || sweeps_pay) && factor_cost > 15 * model.a.cost() && factor_cost > 1e5) {
    return in_order(
        {{kRows, plan.row_working_set}, newton, interior},
        "the penalty is a ridge and there are too many variables to factor cheaply, so the dual is solved a row "
        "at a time, without those that rest on a straight piece of the loss");
  }
  if (smooth_rows && model.penalty.function().smooth()) return in_order({newton, interior}, "every term is smooth");
  const bool mostly_losses = structure.dense_rows && structure.cornered_losses > 4 * structure.constraints;
  if (has_easy_dual && has_pieces && mostly_losses && structure.constraints == 0 && model.rows() <= kFewRows &&
      model.a.entries() <= kSmall) {
    return in_order({{kRows, plan.row_working_set}, interior, newton},
                    "the penalty is a ridge and the rows are few, so many sweeps of the dual cost less than one "
                    "factorisation");
  }
  if (plan.interior_point && !(mostly_losses && model.a.entries() > kSmall)) {
    return in_order({interior, newton},
                    "every term is piecewise linear-quadratic, and the problem is small, sparse or "
                    "mostly constraints, where the steps of an interior-point method are few");
  }
  return in_order({newton, interior},
                  "terms with corners are smoothed by the method of multipliers, and only the rows and "
                  "variables at a corner or on a curve enter each Newton step");
}

Choice choose(const Plan& plan, const StandardForm& model) {
  if (model.oracle) {
    const Method block_newton{"Newton on blocks of rows", plan.far_newton};
    return {{block_newton},
            "the losses are a sum over rows, so each step needs only their gradient and Gram matrix",
            block_newton};
  }
  Choice choice = order_algorithms(plan, model);
  choice.general = plan.general();
  return choice;
}

}  // namespace sartor
