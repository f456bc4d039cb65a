// Binds a description that is not known to be convex to its data, and gives the answer in the user's terms.
#include "sartor/generate/binding.h"
#include "sartor/generate/data_offsets.h"
#include "sartor/generate/recorder.h"
#include "sartor/local/search.h"
#include "sartor/local/sets.h"
#include "sartor/solver/solver.h"

namespace sartor {
namespace {

Indices results_of(const Description& description) {
  Indices results{description.smooth};
  for (const TermSpec& term : description.curved) results.insert(results.end(), {term.argument, term.value});
  for (const SetSpec& set : description.sets) results.push_back(set.size);
  for (const BlockSpec& block : description.blocks) results.insert(results.end(), {block.gram, block.pull});
  results.insert(results.end(), description.outputs.begin(), description.outputs.end());
  std::erase(results, kNone);
  return results;
}

class BoundSearch : public LocalSearch {
 public:
  BoundSearch(const Description& description, const Plan& plan, const Inputs& inputs)
      : description_(description),
        plan_(plan),
        inputs_(inputs),
        binding_(description, inputs, Binding::Passes::keep_variables),
        model_{binding_.model()},
        recorder_(description, inputs, results_of(description), model_.tape) {
    for (Index input = 0; input < length(description.inputs); ++input)
      model_.centered_fraction = std::min(model_.centered_fraction, compute_centered_fraction(inputs.matrix(input)));
    model_.smooth = recorder_.node(description.smooth);
    if (description.exact_objective != kNone) model_.exact_value = [&](View x) { return binding_.exact_objective(x); };
    for (int index = 0; index < length(description.program); ++index) {
      if (description.program[index].operation == Operation::variable) model_.variables.push_back(extent_of(index));
    }
    if (model_.variables.empty() || model_.variables.back().first + model_.variables.back().size() < model_.columns())
      model_.variables.push_back({0, model_.columns(), 1, 0});
    for (const TermSpec& spec : description.curved) add_term(spec);
    for (const BlockSpec& spec : description.blocks) add_block(spec);
    for (const auto& [index, data] : recorder_.data_products())
      model_.data_products.emplace_back(extent_of(index), data);
  }

  Solution solve(const Options& options, const Start& start, Runtime& runtime) override {
    Solution solution;
    solution.value = description_.sense * kInfinity, solution.method = "bounds";
    if (is_infeasible_) return solution;
    auto [best, method, iterations] =
        search(model_, plan_.alternation, seed_from(start), options, runtime, description_.sense);
    solution.status = best.status, solution.method = std::move(method), solution.iterations = iterations;
    solution.value = description_.sense * (best.status == Status::unbounded ? -kInfinity : best.value);
    if (best.status == Status::unbounded || best.x.size() == 0) return solution;
    solution.residual = best.residuals.worst(), solution.variables = binding_.outputs(best.x);

    // The bounds' multipliers take up the whole gradient, whichever part of the model it comes from.
    const Vector none = Vector::Zero(best.x.size());
    solution.multipliers = binding_.multipliers({best.x, best.multipliers, {}, best.gradient, none});
    for (const CurvedTerm& curved : model_.curved)
      solution.multipliers.emplace_back(
          part(best.multipliers, curved.term).reshaped(curved.argument->rows, curved.argument->columns));
    solution.start = {std::move(best.x), std::move(best.multipliers)};
    return solution;
  }

  std::string explain() override {
    const bool has_factors = std::ranges::any_of(model_.blocks, [](const VariableBlock& block) { return block.gram; });
    const char* reason = has_factors ? "a factor of a least-squares product has an update in closed form"
                         : std::ranges::any_of(model_.blocks, &VariableBlock::has_set)
                             ? "a variable lies in a set that has a projection"
                             : "the model is convex in each variable while the others are held";
    const std::string method =
        model_.blocks.empty()
            ? text(kTape, "\nbecause the model has derivatives, and no structure that another method could use")
            : text(kAlternation, "\nbecause ", reason, "\nif it slows: ", kTape);
    return text("size: ", model_.columns(), " variables, ", model_.rows(), " rows\nmethod: ", method);
  }

 private:
  Extent extent_of(int variable) {
    const Slot& slot = recorder_.slot(variable);
    const bool is_users = std::ranges::count(description_.outputs, variable) > 0;
    const Mask mask = is_users ? recorder_.node(variable)->variables : 0;
    return slot.symmetric ? Extent{slot.first, slot.count(), 1, mask}
                          : Extent{slot.first, slot.rows, slot.columns, mask};
  }

  // A constant for each of so many entries.
  Vector each(int instruction, Index count) {
    const Vector given = flat(recorder_.node(instruction)->value[0]);
    if (!finite(given)) inputs_.reject_non_finite();
    if (given.size() != 1 && given.size() != count)
      throw InputError(text(given.size(), " limits cannot serve ", count, " groups"));
    return given.size() == 1 ? Vector::Constant(count, given[0]) : given;
  }

  void add_term(TermSpec spec) {
    Node* argument = recorder_.node(spec.argument);
    // A function of no entries is zero. An inequality without rows replaces it, and keeps the terms' indices.
    if (argument->size() == 0) spec = {TermSpec::at_most_zero, spec.argument};
    const FunctionShape shape = spec.call.shape_for(argument->rows, argument->columns);
    const Piecewise set = Piecewise::indicator(spec.kind == TermSpec::zero ? 0 : -kInfinity, 0);
    const Piecewise piecewise = spec.kind == TermSpec::piecewise ? maximum(Piecewise::line(1, 0), Piecewise{}) : set;
    Term term(spec.kind == TermSpec::function
                  ? spec.call.make(shape)
                  : std::make_shared<PiecewiseFunction>(PiecewiseTable(piecewise, shape.groups)),
              spec.value == kNone ? Vector() : each(spec.value, shape.groups));
    term.offset = model_.rows();
    model_.curved.push_back({std::move(term), argument});
  }

  void add_set(const SetSpec& spec, VariableBlock& block) {
    const Extent& extent = block.extent;
    const Index groups = spec.axis < 0 ? 1 : spec.axis == 0 ? extent.columns : extent.rows;
    Set set{static_cast<Set::Kind>(spec.kind), spec.axis, {}};
    if (set.kind == Set::orthonormal) {
      const bool fits = groups * groups <= extent.size() && recorder_.node(spec.size)->value[0].isIdentity(0) &&
                        recorder_.node(spec.size)->size() == groups * groups;
      if (!fits || block.count) return;
    } else {
      set.sizes = each(spec.size, groups);
    }
    if (set.kind == Set::cardinality) {
      set.sizes = set.sizes.array().floor().min(static_cast<double>(extent.size()));
      const Vector forced = model_.convex.within_bounds();
      for (Index group = 0; group < groups; ++group)
        is_infeasible_ |= (gather(forced, set.members(extent, group)).array() != 0).count() > set.sizes[group];
      block.count = std::move(set);
    } else if (!block.shape && (set.sizes.array() > 0).all() && suits_penalty(set, extent, model_.convex) &&
               (!block.count || block.count->axis == set.axis)) {
      block.shape = std::move(set), model_.curved[spec.term].is_projected = true;
    }
  }

  void add_block(const BlockSpec& spec) {
    VariableBlock block{extent_of(spec.variable), {}, {}};
    if (block.extent.size() == 0) return;
    for (const bool counts : {true, false}) {
      for (const SetSpec& set : description_.sets) {
        if (set.variable == spec.variable && (set.kind == SetSpec::cardinality) == counts) add_set(set, block);
      }
    }
    const bool is_separate = !block.count && model_.convex.rows() == 0 && model_.convex.q.empty() &&
                             std::ranges::all_of(model_.curved, [&](const CurvedTerm& curved) {
                               return curved.is_projected || !(curved.argument->variables & block.extent.mask);
                             });
    const Extent& extent = block.extent;
    const bool is_plain =
        !block.shape || block.shape->kind != Set::orthonormal ||
        largest(model_.convex.penalty.values(Vector::Ones(model_.columns())).segment(extent.first, extent.size())) == 0;
    if (spec.gram != kNone && is_separate && is_plain && (!block.shape || block.shape->axis == spec.transposed))
      block.gram = recorder_.node(spec.gram), block.pull = recorder_.node(spec.pull),
      block.transposed = spec.transposed;
    model_.blocks.push_back(std::move(block));
  }

  // Auxiliary variables start at zero.
  Seed seed_from(const Start& start) const {
    const bool is_warm = start.x.size() == model_.columns() && finite(start.x);
    Seed seed{is_warm ? start.x : Vector::Zero(model_.columns()), {}};
    if (is_warm && start.y.size() == model_.rows() && finite(start.y)) seed.multipliers = start.y;
    for (Index k = 0; k < length(description_.outputs); ++k) {
      const Slot& slot = recorder_.slot(description_.outputs[k]);
      const Dense* given = k < length(start.values) ? &start.values[k] : nullptr;
      if (given && given->rows() == slot.rows && given->cols() == slot.columns) {
        scatter(flat(*given), slot.places(), seed.x);
      } else if (!is_warm) {
        seed.x.segment(slot.first, slot.count()).fill(std::nan(""));
      }
    }
    return seed;
  }

  const Description& description_;
  const Plan& plan_;
  const Inputs& inputs_;
  const Binding binding_;
  NonconvexProblem model_;
  Recorder recorder_;
  bool is_infeasible_ = binding_.is_plainly_infeasible();
};

}  // namespace

std::unique_ptr<LocalSearch> make_local_search(const Description& description, const Plan& plan, const Inputs& inputs) {
  return std::make_unique<BoundSearch>(description, plan, inputs);
}

}  // namespace sartor
