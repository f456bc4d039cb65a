// Plans and runs a solve in blocks of rows: the totals, presolve, and the pipeline on a model with a loss oracle.
#include "sartor/solver/local_blocks.h"
#include "sartor/solver/partitioned_inputs.h"
#include "sartor/solver/partitioned_model.h"
#include "sartor/solver/pipeline.h"
#include "sartor/solver/row_backend.h"
#include "sartor/solver/row_routes.h"
#include "sartor/solver/tiled_block.h"

namespace sartor {
namespace {

// A quadratic subproblem that takes more iterations has stalled, and its best point serves as the step.
constexpr Index kMaxSubproblemIterations = 100;

struct Traffic {
  Index round_count = 0;
  double request_bytes = 0;
  double reply_bytes = 0;
};

class OracleSolver : public BlockSolver {
 public:
  OracleSolver(const BlockSolverInputs& given, const RowBackend& backend, PartitionedInputs inputs)
      : description_(given.description),
        transport_(given.data_options.transport),
        runtime_(given.runtime),
        backend_(backend),
        inputs_(std::move(inputs)),
        partition_(partition_rows(description_, list_shapes(inputs_.get_inputs()), backend.main_index)),
        algorithms_(filter_subproblem_algorithms(given.available, partition_.rest.description)) {
    check_backend(backend, description_, partition_, inputs_.get_inputs());
    report_input_errors([&] { prepare(); });
  }

  Solution solve(const Options& options, const Start& start) override {
    Index iteration_count = 0;
    std::optional<Solution> attempt = run_pipeline(options, start, iteration_count);
    if (!attempt) {
      run_survey({{}, substitution_.entries}, {});
      attempt = run_pipeline(options, start, iteration_count);
    }
    Solution solution = std::move(attempt).value();
    expand_multipliers(partition_, solution);
    const Traffic traffic = std::exchange(traffic_, {});
    if (options.log) {
      options.log(text(traffic.round_count, " rounds, ", std::llround(traffic.request_bytes),
                       " bytes to each block and ", std::llround(traffic.reply_bytes), " bytes from it"));
    }
    return solution;
  }

  void set_path_value(Index input_index, const Array& value, Index position) override {
    if (value.shape != inputs_.get_inputs()[input_index].array.shape)
      throw InputError(text("the values of ", description_.inputs[input_index].name, " must all have one shape"));
    if (position == path_position_) return;
    path_position_ = position;
    if (partition_.losses.find_input(input_index) != kNone || partition_.is_input_of_totals(input_index))
      connection_.reset();
    inputs_.replace_input(input_index, value);
    check_backend(backend_, description_, partition_, inputs_.get_inputs());
    prepare();
  }

  std::string explain() override {
    LossOracle oracle = create_oracle();
    const PartitionedModel model = join_model(oracle);
    Pipeline pipeline(partition_.rest.description, algorithms_, false);
    const std::string plan = pipeline.make_plan(model.get_model(), runtime_).describe();
    return text("size: ", partition_.variable_count, " variables, ", partition_.row_count, " rows, ",
                describe_backend(), plan.substr(plan.find('\n')), model.describe_substitution());
  }

 private:
  // Returns none if the translation has lost digits of the solution. Adds its iterations to `iteration_count`.
  std::optional<Solution> run_pipeline(Options options, const Start& start, Index& iteration_count) {
    options.max_iterations -= iteration_count;
    std::optional<Solution> solution;
    report_input_errors([&] {
      LossOracle oracle = create_oracle();
      const PartitionedModel model = join_model(oracle);
      Pipeline pipeline(partition_.rest.description, algorithms_, false);
      SolveSummary summary = model.solve(pipeline, options, start, runtime_);
      iteration_count += summary.iterations;
      summary.iterations = iteration_count;
      solution = model.postsolve(std::move(summary));
    });
    return solution && is_anchor_distant(*solution) ? std::nullopt : solution;
  }

  // The reduction's own test of lost digits cannot read the rows of the blocks.
  bool is_anchor_distant(const Solution& solution) const {
    const Vector& origin = substitution_.origin;
    const Vector& x = solution.start.x;
    if (origin.size() == 0 || offset_query_.anchor.size() == 0 || x.size() == 0 || is_limit_reached(solution.status))
      return false;
    return (offset_query_.anchor.array() != 0 && origin.array().abs() > kMaxRoundingGrowth * x.array().abs()).any();
  }

  std::string describe_backend() const {
    if (backend_.kind == RowBackend::Kind::kTiles) return "in tiles that fit in the cache";
    const bool is_remote = backend_.kind == RowBackend::Kind::kRemote;
    return text(is_remote ? "in " : "streamed in ", connection_->block_count, is_remote ? " Dask blocks" : " blocks");
  }

  // Tiles are not of the user's making, so an error in one is raised again with the indices of the whole arrays.
  template <class Job>
  void report_input_errors(Job job) {
    try {
      job();
    } catch (const BlockInputError&) {
      if (backend_.kind != RowBackend::Kind::kTiles) throw;
      std::vector<Array> arrays;
      for (const DataInput& input : inputs_.get_inputs()) arrays.push_back(input.array);
      const Inputs whole_inputs(description_, arrays);
      const Binding whole(description_, whole_inputs);
      for (const Block& block : whole.model().a.blocks) block.matrix.check_finite();
      throw;
    }
  }

  BlockConnection connect_blocks(Index part_index) const {
    const Subproblem& part = part_index == RemoteBlockSpec::kLosses ? partition_.losses : partition_.totals[part_index];
    if (backend_.kind != RowBackend::Kind::kRemote) {
      return connect_local_blocks(partition_, part, inputs_.select_inputs(part), backend_.memory_budget,
                                  runtime_.get_thread_count());
    }
    const std::deque<Dense>& totals = inputs_.get_totals();
    return transport_->connect({list_shapes(inputs_.get_inputs()),
                                backend_.main_index,
                                part_index,
                                part.input_indices,
                                part.row_axes,
                                {totals.begin(), totals.end()},
                                path_position_});
  }

  Dense evaluate_total(Index total_index) const {
    const auto [row_count, column_count] = partition_.totals[total_index].value_shape;
    return connect_blocks(total_index).exchange({}).sums.numbers.reshaped(row_count, column_count);
  }

  BlockReply exchange(const BlockRequest& request) {
    BlockReply reply = connection_->exchange(request);
    ++traffic_.round_count;
    traffic_.request_bytes += request.count_bytes();
    traffic_.reply_bytes += reply.count_bytes();
    return reply;
  }

  // Binds the rest for the present inputs. The blocks and their presolve are kept for as long as they apply.
  void prepare() {
    rest_.reset();
    const bool has_connection = connection_.has_value();
    if (!has_connection) inputs_.compute_totals(partition_, [&](Index k) { return evaluate_total(k); });
    rest_arrays_ = inputs_.load_inputs(partition_.rest);
    rest_inputs_.emplace(partition_.rest.description, list_arrays(rest_arrays_));
    rest_.emplace(partition_.rest.description, *rest_inputs_, Binding::Passes::keep_variables);
    OffsetQuery query = OffsetQuery::create(rest_->model());
    if (has_connection && query == offset_query_) return;
    offset_query_ = std::move(query);
    if (!has_connection) connection_ = connect_blocks(RemoteBlockSpec::kLosses);
    run_presolve();
  }

  OffsetVotes run_survey(const Substitution& substitution, const OffsetQuery& query) {
    BlockReply reply = exchange({Request{Request::survey}, substitution, query});
    survey_ = std::move(reply.sums);
    substitution_ = substitution;
    return std::move(reply.votes);
  }

  // The votes come with the survey, which is repeated only if the blocks must substitute their variables.
  void run_presolve() {
    const Substitution elected =
        find_row_substitution(rest_->model(), offset_query_, std::bind_front(&OracleSolver::run_survey, this));
    if (!is_same_substitution(elected, substitution_)) run_survey(elected, {});
  }

  Iterate solve_subproblem(const StandardForm& subproblem, Vector x, Vector y, double tolerance) {
    SolveRequest request{subproblem, choose(algorithms_, subproblem).methods, algorithms_.general(), std::move(x),
                         std::move(y)};
    request.refines = false;
    SolveSummary summary = run_driver(request, {tolerance, kInfinity, kMaxSubproblemIterations, 0, {}, {}}, runtime_);
    runtime_.start_limit();
    checkpoint();
    return summary.status == Status::infeasible ? Iterate() : std::move(summary.point);
  }

  LossOracle create_oracle() {
    const auto exchange_sums = [this](const Request& request) { return exchange({request, substitution_}).sums; };
    LossOracle oracle(exchange_sums, connection_->blocks_stay, survey_);
    oracle.solve_here = std::bind_front(&OracleSolver::solve_subproblem, this);
    return oracle;
  }

  PartitionedModel join_model(LossOracle& oracle) const {
    return {partition_.rest.description,
            *rest_,
            substitution_,
            {oracle.cost(), oracle.surveyed(kConstant), [&oracle](StandardForm& model) { model.oracle = &oracle; },
             [&oracle](View u) { return oracle.value(u); }}};
  }

  const Description& description_;
  const std::shared_ptr<const RemoteTransport> transport_;
  Runtime& runtime_;
  const RowBackend backend_;
  PartitionedInputs inputs_;
  const RowPartition partition_;
  const Plan algorithms_;
  Index path_position_ = 0;

  std::vector<OwnedArray> rest_arrays_;
  std::optional<Inputs> rest_inputs_;
  std::optional<Binding> rest_;
  std::optional<BlockConnection> connection_;
  OffsetQuery offset_query_;
  Substitution substitution_;
  Sums survey_;
  Traffic traffic_;
};

}  // namespace

std::unique_ptr<BlockSolver> make_block_solver(const BlockSolverInputs& given) {
  std::optional<RowBackend> backend = given.is_in_memory ? select_tile_backend(given.arrays) : std::nullopt;
  if (given.is_in_memory && !backend) return nullptr;
  PartitionedInputs inputs(given.arrays, given.data_options.sources);
  if (!given.is_in_memory) backend = select_out_of_core_backend(inputs.get_inputs(), given.data_options.memory_budget);
  if (!backend) return nullptr;
  try {
    return std::make_unique<OracleSolver>(given, *backend, std::move(inputs));
  } catch (const RowPartitionError&) {
    if (!backend->is_optional) throw;
    return nullptr;
  }
}

}  // namespace sartor
