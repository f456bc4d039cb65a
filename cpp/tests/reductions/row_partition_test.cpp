#include "sartor/reductions/row_partition.h"

#include <gtest/gtest.h>

#include "sartor/functions/library.h"
#include "sartor/generate/binding.h"
#include "sartor/reductions/row_presolve.h"
#include "sartor/solver/solver.h"

namespace sartor {
namespace {

constexpr Index kRowCount = 60;
constexpr Index kColumnCount = 3;
const ShapeList kShapes{{kRowCount, kColumnCount}, {kRowCount}};

// weights' loss(X w + b) / sum(weights) + |w|, where the loss is the logistic function unless a test changes it.
class RowPartitionTest : public testing::Test {
 protected:
  RowPartitionTest() {
    description.symbols = {"n"};
    description.inputs = {{"X", {-1, kColumnCount}}, {"weights", {-1}}};
    const int one = append(Operation::number, {}, {1});
    const int row_count = append(Operation::symbol, {}, {0});
    const int w = append(Operation::variable, {append(Operation::number, {}, {kColumnCount}), one}, {0, 0});
    const int b = append(Operation::variable, {one, one}, {1, 0});
    predictions = append(Operation::add, {append(Operation::matmul, {append(Operation::input, {}, {0}), w}), b});
    const int weights = append(Operation::input, {}, {1});
    const int losses = append(Operation::placeholder, {row_count, one}, {2, 0});
    const int norm = append(Operation::placeholder, {one, one}, {3, 0});
    const int loss = append(Operation::sum, {append(Operation::multiply, {weights, losses})}, {-1});
    const int mean = append(Operation::divide, {loss, append(Operation::sum, {weights}, {-1})});
    description.objective = append(Operation::add, {mean, norm});
    description.outputs = {w, b};
    description.terms = {{.kind = TermSpec::function,
                          .argument = predictions,
                          .value = losses,
                          .call = {functions::logistic, Grouping::entries, {}, "logistic"}},
                         {.kind = TermSpec::function,
                          .argument = w,
                          .value = norm,
                          .call = {functions::norm2, Grouping::all, {}, "norm2"}}};
  }

  int append(Operation operation, Indices arguments, std::vector<double> constants = {}) {
    description.program.push_back({operation, std::move(arguments), std::move(constants)});
    return static_cast<int>(description.program.size()) - 1;
  }

  // The subproblem's inputs on a range of rows.
  std::vector<OwnedArray> load_inputs(const Subproblem& part, Index begin, Index end) const {
    const std::vector<DataInput> inputs{
        {borrow_matrix(matrix)}, {Array{{kRowCount}, row_weights.data()}}, {borrow_matrix(total)}};
    std::vector<OwnedArray> arrays;
    for (Index k = 0; k < length(part.input_indices); ++k) {
      const DataInput& input = inputs[part.input_indices[k]];
      arrays.push_back(part.row_axes[k] == kNone ? input.load_all()
                                                 : input.load_range(part.row_axes[k], begin, end, "X"));
    }
    return arrays;
  }

  template <class Visit>
  auto visit_model(const Subproblem& part, Index begin, Index end, Visit visit) const {
    const std::vector<OwnedArray> arrays = load_inputs(part, begin, end);
    const Inputs inputs(part.description, list_arrays(arrays));
    return visit(Binding(part.description, inputs, Binding::Passes::none).model());
  }

  // Blocks of 20 rows vote.
  Substitution find_substitution(int& round_count) const {
    const RowPartition partition = partition_rows(description, kShapes, 0);
    const auto collect_votes = [&](const Substitution&, const OffsetQuery& query) {
      ++round_count;
      OffsetVotes votes;
      for (Index begin = 0; begin < kRowCount; begin += 20) {
        votes.add(visit_model(partition.losses, begin, begin + 20,
                              [&](const StandardForm& model) { return compute_offset_votes(model, query, 20); }));
      }
      return votes;
    };
    const OffsetQuery query{{}, {false, false, false, true}};
    return visit_model(partition.rest, 0, 0,
                       [&](const StandardForm& rest) { return find_row_substitution(rest, query, collect_votes); });
  }

  void expect_refusal(const std::string& reason) const {
    try {
      partition_rows(description, kShapes, 0);
      ADD_FAILURE() << "expected a RowPartitionError with: " << reason;
    } catch (const RowPartitionError& error) {
      EXPECT_NE(std::string(error.what()).find(reason), std::string::npos) << error.what();
    }
  }

  Description description;
  int predictions;
  Dense matrix =
      Dense::NullaryExpr(kRowCount, kColumnCount, [](Index i, Index j) { return std::sin(square(i + 7.0 * j)); });
  Vector row_weights = Vector::LinSpaced(kRowCount, 0, 2);
  Dense total = Dense::Constant(1, 1, row_weights.sum());
};

TEST_F(RowPartitionTest, AssignsTermsInputsAndTotals) {
  const RowPartition partition = partition_rows(description, kShapes, 0);
  EXPECT_EQ(partition.losses.term_indices, Indices{0});
  EXPECT_EQ(partition.rest.term_indices, Indices{1});
  EXPECT_EQ(partition.row_axes, (Indices{0, 0}));
  EXPECT_EQ(partition.rest.input_indices, Indices{2});
  EXPECT_EQ(partition.row_count, kRowCount);
  EXPECT_EQ(partition.variable_count, kColumnCount + 1);
  EXPECT_TRUE(partition.is_input_of_totals(1));
  EXPECT_FALSE(partition.is_input_of_totals(0));
}

TEST_F(RowPartitionTest, UnevenBlocksAndTheRestAddUpToTheObjective) {
  const RowPartition partition = partition_rows(description, kShapes, 0);
  const Vector x = Eigen::Vector4d(0.5, -1, 2, 0.25);
  const auto evaluate_at_x = [&](const StandardForm& model) { return model.evaluate_objective(x); };
  double value = visit_model(partition.rest, 0, 0, evaluate_at_x);
  double weight_sum = 0;
  for (const auto& [begin, end] : {std::pair(0, 1), {1, 42}, {42, 60}}) {
    value += visit_model(partition.losses, begin, end, evaluate_at_x);
    const Subproblem& sum = partition.totals.at(0);
    weight_sum += evaluate(sum.description, list_arrays(load_inputs(sum, begin, end))).value();
  }
  const Vector losses = ((matrix * x.head(3)).array() + x[3]).exp().log1p();
  EXPECT_NEAR(weight_sum, row_weights.sum(), 1e-12);
  EXPECT_NEAR(value, row_weights.dot(losses) / row_weights.sum() + x.head(3).norm(), 1e-12);
}

TEST_F(RowPartitionTest, AnAxisOfTheSameSizeIsNotTheRows) {
  const RowPartition partition = partition_rows(description, {{kColumnCount, kColumnCount}, {kColumnCount}}, 0);
  EXPECT_EQ(partition.rest.term_indices, Indices{1});
  EXPECT_EQ(partition.losses.description.inputs[0].shape, (std::vector<Index>{-1, kColumnCount}));
}

TEST_F(RowPartitionTest, RefusesAFunctionOfSeveralRows) {
  description.terms[1].argument = predictions;
  expect_refusal("norm2 takes several rows together");
}

TEST_F(RowPartitionTest, RefusesAConstraintOnEachRow) {
  description.terms.push_back({TermSpec::at_most_zero, predictions});
  expect_refusal("the rows are in a constraint");
}

TEST_F(RowPartitionTest, RefusesAConstraintOnASumOverRows) {
  description.terms.push_back({TermSpec::zero, append(Operation::sum, {predictions}, {-1})});
  expect_refusal("is inside a function or a constraint");
}

TEST_F(RowPartitionTest, RefusesAVariableForEachRow) {
  append(Operation::variable, {1, 0}, {4, 0});
  append(Operation::add, {predictions, static_cast<int>(description.program.size()) - 1});
  expect_refusal("a variable for each row");
}

TEST_F(RowPartitionTest, ChecksTheShapes) {
  EXPECT_THROW(partition_rows(description, {{kRowCount, kColumnCount}, {kRowCount - 1}}, 0), InputError);
}

TEST_F(RowPartitionTest, BlocksElectACommonOffsetInOneRound) {
  matrix.col(1).array() += 1.7e12;
  int round_count = 0;
  const Substitution substitution = find_substitution(round_count);
  EXPECT_EQ(round_count, 1);
  ASSERT_EQ(substitution.entries.size(), 1U);
  EXPECT_EQ(substitution.entries[0].intercept, 3);
  EXPECT_EQ(substitution.entries[0].column, 1);
  EXPECT_NEAR(substitution.entries[0].factor, 1.7e12, 1);
}

TEST_F(RowPartitionTest, BlocksElectNoOffsetOfAMinorityOrThatTheyDisagreeOn) {
  matrix.col(0).head(20).array() += 1e6;
  for (Index block = 0; block < 3; ++block) matrix.col(1).segment(20 * block, 20).array() += 1e6 * (block + 1);
  int round_count = 0;
  EXPECT_TRUE(find_substitution(round_count).is_identity());
}

}  // namespace
}  // namespace sartor
