// Losses whose rows lie in blocks, in a file or on other machines. The solve knows them only by sums over all blocks.
//
// A request holds all that a block needs beside its data, so a block that is lost can be made again, and a block's
// memory is only a cache.
#pragma once

#include "sartor/problem/standard_form.h"

namespace sartor {

// The most variables in a Gram matrix that travels. It then takes 100 MB.
inline constexpr Index kMaxGramColumns = 5000;
// Up to so many variables, choosing among them would not save the rounds that it takes.
inline constexpr Index kNarrow = 300;

// A sample of the rows is one tile in so many, and at least one of each block.
inline constexpr Index kTilesPerSample = 32;

// The model, or the storage of its data, is not one that a solve in blocks of rows supports.
struct RowPartitionError : InputError {
  using InputError::InputError;
};

// What determines each row's argument and multiplier.
struct RowState {
  Vector sizes;      // the natural size of each term's arguments
  Dense centres;     // a column for each update of the multipliers: the variables at that time
  Vector strengths;  // of the smoothing: at each update, and now
  Vector x;
  Dense repairs;  // a column for each change of the multipliers that a dual bound has made since
};

// The weights of the rows in a Gram matrix A'WA.
enum class Weights {
  curvature,   // for the Hessian
  stiffness,   // as in Units
  room,        // the square of the multipliers' room to move
  unsaturated  // see mark_unsaturated_rows()
};

struct GramRequest {
  Indices columns = {};
  Weights weights = Weights::curvature;
  Index stride = 1;  // one row in so many stands for all
  Precision precision = Precision::full;
};

struct Request {
  enum Kind { survey, derivatives, gram_alone, slopes, dual, gradient_terms, ray } kind;
  RowState state = {};
  Vector vector = {}, numbers = {};  // RowBlock says what they are for each kind
  GramRequest gram = {};
  Indices measured = {};   // the columns on which to find |A|'|y|
  bool on_sample = false;  // its sums are raised to stand for all rows
};

// A Gram matrix is its lower triangle, column after column.
struct Sums {
  Vector numbers = {}, by_column = {}, gram = {};
};

Vector packed(DenseView gram);

// The places of the numbers in two kinds of reply. A survey ends with two for each term, whose ratio is its size².
enum Surveyed { kRows, kSampled, kCornered, kNotQuadratic, kAsymptotes, kConstant, kColdSize, kFloor, kSurveyed };
enum Derived { kValue, kDual, kMove, kBending, kEnergy, kVariation, kTypicalLoss, kDerived };

// Puts a request to every block, and adds up the replies.
using Exchange = std::function<Sums(const Request&)>;

// The point at `share` of the way, rounded so that a block can recognise it.
Vector between(const Vector& from, const Vector& to, double share);

struct OracleEvaluation {
  RowState state;
  Vector numbers;  // see Derived: the losses, b'y - f*(y), twice the dual's gain from an update, and rows that bend
  Vector aty;
  mutable Indices measured;
  mutable Vector terms;  // |A|'|y| on those columns
};

class LossOracle {
 public:
  // A sample saves nothing unless the blocks stay in place between requests. `survey` is the reply to Request::survey.
  LossOracle(Exchange exchange, bool blocks_stay, Sums survey);

  // The same losses as a sample of the rows estimates them, if that is far cheaper and tells enough.
  std::optional<LossOracle> sample() const;
  // The share of the rows that a request reads.
  double coverage() const { return is_sample_ ? surveyed(kSampled) / surveyed(kRows) : 1; }

  double surveyed(Surveyed what) const { return survey_.numbers[what]; }
  // The linear costs that are sums over rows. Like kConstant, they belong in the model that has these rows.
  const Vector& cost() const { return survey_.by_column; }
  // As in ProblemScaling, for each variable. Both are zero for one that is in no row.
  const Vector& stiffness();
  Vector sizes();
  // The sum of the losses at the last point if each were the median of its tile, so that outliers do not count. A tile
  // can be one outlier, so it is at most the change of the losses when each row moves by its natural size.
  double get_typical_loss() const { return last_ ? std::min(energy_, last_->numbers[kTypicalLoss]) : energy_; }

  RowState first_state(Vector x, double strength) const;
  // Also sets `gram`, if any columns are wanted. `share` is that of between(), if it made x.
  std::shared_ptr<const OracleEvaluation> derive(RowState state, double share = 1, const GramRequest& wanted = {},
                                                 Dense* gram = nullptr);
  Dense gram(const RowState& state, const GramRequest& wanted) const;
  // For a Gram matrix that need only be about right.
  Index rough_stride(Index columns) const { return 1 + std::lround(surveyed(kRows)) / (30'000 + 30 * columns); }
  // The derivatives along the line from the state's point to `to`, at some shares of the way.
  Vector slopes(const RowState& state, const Vector& to, const Vector& shares) const;

  double value(const Vector& x);
  // b'y - f*(y), for `factor` times the point's multipliers.
  double dual(const OracleEvaluation& point, double factor) const;
  // |A|'|y| on some columns. The judge asks for the same again, so later points come with them.
  Vector gradient_terms(const OracleEvaluation& point, const Indices& columns);
  // A'WA for Weights::room, and the point once the multipliers have moved by W A shift.
  Dense room_gram(const OracleEvaluation& point, const Indices& columns) const;
  std::shared_ptr<const OracleEvaluation> repaired(const OracleEvaluation& point, const Vector& shift);
  // The sums of compute_recession_sums(), in certificates.h.
  Vector rates_along(const Vector& direction, const Vector& errors) const;

  // Solves a model without far rows, from x and y, to a tolerance.
  std::function<Iterate(const StandardForm&, Vector x, Vector y, double tolerance)> solve_here;

 private:
  Sums ask(Request request) const;

  Exchange exchange_;
  bool blocks_stay_, is_sample_ = false;
  Sums survey_;
  Vector term_sizes_, stiffness_;
  double energy_ = 0;
  Indices measured_;
  std::shared_ptr<const OracleEvaluation> last_;
};

}  // namespace sartor
