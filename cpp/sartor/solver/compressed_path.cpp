// A path whose losses are a sum of squares over many rows. The losses are bound and compressed once, and each point
// binds only the rest of the row partition, so its cost does not depend on the row count.
#include "sartor/engines/stand_in.h"
#include "sartor/linalg/heap_room.h"
#include "sartor/reductions/fold_grams.h"
#include "sartor/reductions/least_squares_factor.h"
#include "sartor/reductions/row_presolve.h"
#include "sartor/solver/partitioned_inputs.h"
#include "sartor/solver/partitioned_model.h"
#include "sartor/solver/path_interpolator.h"
#include "sartor/solver/pipeline.h"
#include "sartor/solver/row_backend.h"
#include "sartor/solver/row_routes.h"

namespace sartor {
namespace {

// With fewer rows, the factor is not much smaller than the data.
constexpr Index kMinRowsPerColumn = 4;
// The passes over the data that an uncompressed path takes, from profiles of tall problems: in all, and for each point.
constexpr double kMinPassCount = 100;
constexpr double kPassesPerPoint = 4;
// Centring here copies no column, and keeps the factor's error within the tolerance, so a mean of about ten standard
// deviations is enough.
constexpr double kMaxCenteredSpread = 0.4;

bool is_scalar(const Array& value) { return value.shape.empty() && value.values; }

// The values at which the losses are bound: one, or two if the path varies their weight. None if it changes them
// otherwise.
std::vector<Array> select_reference_values(const RowPartition& partition, const PathRequest& request) {
  if (partition.is_input_of_totals(request.input_index)) return {};
  const int input_index = partition.losses.find_input(request.input_index);
  if (input_index == kNone) return {request.values[0]};
  if (!std::ranges::all_of(request.values, is_scalar) || !only_weighs(partition.losses.description, input_index))
    return {};
  std::vector<Array> positive;
  std::ranges::copy_if(request.values, std::back_inserter(positive),
                       [](const Array& value) { return *value.values > 0; });
  if (positive.empty()) return {};
  const auto [least, most] = std::ranges::minmax(positive, {}, [](const Array& value) { return *value.values; });
  return *least.values < *most.values ? std::vector{least, most} : std::vector<Array>{};
}

// The variables that are in nothing but the losses, as an intercept is. Eliminating them spares each point a projection
// of its multipliers.
std::vector<char> mark_loss_variables(const StandardForm& rest) {
  std::vector<char> marks = mark_free_variables(rest);
  const std::vector<char> is_tied = tied_variables(rest);
  for (Index j = 0; j < rest.columns(); ++j) marks[j] &= !is_tied[j] && rest.penalty.tilt(j) == 0;
  return marks;
}

std::vector<char> intersect_marks(std::vector<char> first, const std::vector<char>& second) {
  std::ranges::transform(first, second, first.begin(), std::bit_and());
  return first;
}

// The losses at one value of the path: `gain` times the factor's sum of squares, and a linear part.
struct LossWeights {
  double gain;
  Vector costs;
  double constant;         // of the model
  double square_constant;  // that completing the squares has left

  LossWeights interpolate(const LossWeights& other, double fraction) const {
    return {std::lerp(gain, other.gain, fraction), costs + fraction * (other.costs - costs),
            std::lerp(constant, other.constant, fraction), std::lerp(square_constant, other.square_constant, fraction)};
  }
};

class CompressedPath {
 public:
  CompressedPath(const PathRequest& request, PartitionedInputs inputs, RowPartition partition,
                 std::vector<Array> references)
      : request_(request),
        inputs_(std::move(inputs)),
        partition_(std::move(partition)),
        references_(std::move(references)) {}

  std::vector<Solution> solve() {
    inputs_.compute_totals(partition_, [&](Index k) {
      return evaluate_in_runtime(partition_.totals[k].description,
                                 list_arrays(inputs_.load_inputs(partition_.totals[k])));
    });
    const Subproblem& rest = partition_.rest;
    Inputs rest_inputs(rest.description, list_arrays(inputs_.load_inputs(rest)));
    PathBinder binder(rest.description, rest_inputs, rest.find_input(request_.input_index), request_.values,
                      Binding::Passes::keep_variables);
    // A penalty can vanish at either end of the path.
    is_eliminated_ = mark_loss_variables(binder.bind(request_.values.back()).model());
    const StandardForm& first = binder.bind(request_.values[0]).model();
    is_eliminated_ = intersect_marks(mark_loss_variables(first), is_eliminated_);
    if (!compress_losses(first)) return {};

    std::optional<Pipeline> pipeline;
    std::vector<Solution> solutions;
    for (const Array& value : request_.values) {
      const double start_time = solutions.empty() ? 0 : request_.runtime.seconds();
      if (!pipeline || !binder.shares_matrices())
        pipeline.emplace(request_.description, request_.algorithms, binder.shares_matrices());
      std::optional<Solution> solution =
          solve_point(binder.bind(value), get_weights(value),
                      solutions.empty() ? request_.start : solutions.back().start, *pipeline);
      if (!solution) break;
      solution->seconds = request_.runtime.seconds() - start_time;
      solutions.push_back(std::move(*solution));
    }
    return solutions;
  }

 private:
  StandardForm bind_losses(const Array& value) {
    inputs_.replace_input(request_.input_index, value);
    const Inputs inputs(partition_.losses.description, list_arrays(inputs_.load_inputs(partition_.losses)));
    return std::move(Binding(partition_.losses.description, inputs, Binding::Passes::none).model());
  }

  // The offsets and the costs in the new variables. The Gram matrix centres the columns itself, so A stays.
  static StandardForm substitute_offsets(const Substitution& substitution, StandardForm losses) {
    losses.a = losses.a.on_trust();
    return substitution.is_identity() ? std::move(losses) : substitution.transform_model(losses, losses.a);
  }

  bool is_worth_compressing(const StandardForm& losses, const LeastSquaresData& data) const {
    const double pass_count = std::max(kMinPassCount, kPassesPerPoint * length(request_.values));
    const double entry_count = data.a.entries() + data.offsets.size();
    return data.a.rows >= kMinRowsPerColumn * data.a.columns &&
           LeastSquaresFactor::estimate_cost(data.a.rows, data.get_gram_order(), entry_count) <
               pass_count * (losses.a.cost() + 2 * losses.rows());
  }

  // Returns false if the losses are not a sum of squares that one factor serves.
  bool compress_losses(const StandardForm& rest) {
    const HeapRoom room(std::llround(partition_.losses.arguments_per_row * partition_.row_count));
    StandardForm losses = bind_losses(references_[0]);
    const auto is_lazy = [](const Block& block) { return block.matrix.is_lazy(); };
    if (losses.a.empty() || std::ranges::any_of(losses.a.blocks, is_lazy) ||
        !std::ranges::all_of(losses.terms, is_sum_of_squares))
      return false;
    SumOfSquares squares(losses);
    LeastSquaresData data = LeastSquaresData::split_outputs(losses.a, squares);
    if (!is_worth_compressing(losses, data)) return false;

    const auto collect_votes = [&](const Substitution& translation, const OffsetQuery& query) {
      if (translation.is_identity()) return compute_offset_votes(losses, query, 1);
      return compute_offset_votes(substitute_offsets(translation, losses), query, 1);
    };
    // Centring against a variable of the rest would put offsets in its terms, which some algorithms do not support.
    OffsetQuery query = OffsetQuery::create(rest, kMaxCenteredSpread);
    query.is_free = is_eliminated_;
    substitution_ = find_row_substitution(rest, query, collect_votes);
    data.share_centering(substitution_);
    losses = substitute_offsets(substitution_, std::move(losses));
    if (substitution_.origin.size() > 0) {
      squares = SumOfSquares(losses);
      data.offsets.reshaped() = squares.offsets;
    }
    if (!finite(squares.offsets)) return false;

    weights_ = {{1, losses.get_costs(), losses.constant, squares.constant}};
    if (references_.size() > 1) {
      const StandardForm other = substitute_offsets(substitution_, bind_losses(references_[1]));
      if (!std::ranges::all_of(other.terms, is_sum_of_squares)) return false;
      const SumOfSquares other_squares(other);
      weights_.push_back({squares.find_gain(other_squares), other.get_costs(), other.constant, other_squares.constant});
      if (!(weights_[1].gain > 0)) return false;
    }
    for (const LossWeights& weights : weights_) {
      for (Index j = 0; j < weights.costs.size(); ++j) is_eliminated_[j] &= weights.costs[j] == 0;
    }
    return factorize(data);
  }

  bool factorize(const LeastSquaresData& data) {
    request_.runtime.start_limit();
    try {
      factor_.emplace(request_.fold_grams ? request_.fold_grams->compute_gram(data) : data.compute_gram(), data.columns,
                      data.offsets.cols(), is_eliminated_);
    } catch (const OutOfTime&) {
      // The uncompressed path returns its starts at once.
    }
    request_.runtime.lift_limit();
    return factor_ && factor_->is_finite();
  }

  LossWeights get_weights(const Array& value) const {
    if (references_.size() == 1) return weights_[0];
    const double first = *references_[0].values;
    return weights_[0].interpolate(weights_[1], (*value.values - first) / (*references_[1].values - first));
  }

  // Returns none if the factor does not serve this point.
  std::optional<Solution> solve_point(const Binding& rest, const LossWeights& weights, const Start& start,
                                      Pipeline& pipeline) const {
    if (!(weights.gain > kRounding && weights.gain < kInfinity) || !has_free_intercepts(rest.model(), substitution_) ||
        intersect_marks(mark_loss_variables(rest.model()), is_eliminated_) != is_eliminated_)
      return std::nullopt;
    const PartitionedModel model(partition_.rest.description, rest, substitution_,
                                 {weights.costs, weights.constant + weights.square_constant,
                                  [&](StandardForm& joined) { factor_->append_rows(weights.gain, joined); },
                                  [&](View u) { return factor_->evaluate_sum(weights.gain, u); }});
    Options options = request_.options;
    options.tolerance *= LeastSquaresFactor::kSolveFraction;
    SolveSummary summary = model.solve(pipeline, options, start, request_.runtime);
    if (summary.status == Status::unbounded || summary.status == Status::unattained) return std::nullopt;
    const bool has_point = summary.status != Status::infeasible;
    if (has_point) factor_->restore_eliminated(summary.point.x);
    const double constant = model.get_model().constant - weights.square_constant;
    if (has_point && !factor_->correct_bound(weights.gain, request_.options.tolerance, constant, summary))
      return std::nullopt;
    std::optional<Solution> solution = model.postsolve(std::move(summary));
    if (!solution) return std::nullopt;
    // Postsolve has rounded the intercepts, at the magnitude of the offsets.
    if (has_point && !substitution_.is_identity())
      solution->value += rest.get_sense() *
                         factor_->evaluate_excess(weights.gain, substitution_.compute_new_variables(solution->start.x));
    expand_multipliers(partition_, *solution);
    return solution;
  }

  const PathRequest& request_;
  PartitionedInputs inputs_;
  const RowPartition partition_;
  const std::vector<Array> references_;
  std::vector<LossWeights> weights_;  // at each of the reference values
  Substitution substitution_;
  std::vector<char> is_eliminated_;
  std::optional<LeastSquaresFactor> factor_;
};

}  // namespace

std::vector<Solution> make_compressed_path(const PathRequest& request) {
  PartitionedInputs inputs(request.arrays, {});
  const Index main_index = find_main_matrix(inputs.get_inputs());
  if (main_index == kNone || request.arrays[main_index].rows() < kMinCompressedRowCount) return {};
  RowPartition partition;
  try {
    partition = partition_rows(request.description, list_shapes(inputs.get_inputs()), main_index);
  } catch (const RowPartitionError&) {
    return {};
  }
  const auto is_piecewise = [](const TermSpec& term) { return term.kind == TermSpec::piecewise; };
  if (!std::ranges::all_of(partition.losses.description.terms, is_piecewise)) return {};
  std::vector<Array> references = select_reference_values(partition, request);
  if (references.empty()) return {};
  return CompressedPath(request, std::move(inputs), std::move(partition), std::move(references)).solve();
}

}  // namespace sartor
