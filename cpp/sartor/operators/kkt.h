// Solves  [Q + diag(p)   A'    ] [x]   [rx]
//         [A            -1 / w ] [y] = [ry]   on some columns and on the rows whose weight w is not zero.
//
// Each block of data is covered by its columns if it is tall and by its rows if it is wide. That cover is the dense
// core. The rest is sparse, and is eliminated first: by division where a node touches only the core ("loose"), else by
// a sparse factorisation ("linked"). Normal equations, the Woodbury form and a sparse KKT solve are the special cases.
#pragma once

#include "sartor/linalg/sparse_ldl.h"
#include "sartor/operators/gram.h"

namespace sartor {

class KktSolver {
 public:
  // Chooses the partition, and returns the cost of factor() in nanoseconds. The operators must outlive the solves.
  // The first `steady_rows` rows of `a`, and `q`, must have the same entries at every call.
  double plan(const Operator& a, const Operator& q, const Indices& columns, View weights, Index steady_rows);
  // A rough factor is made only where it is one Cholesky factorisation that can bear the error.
  // `of_rows` is for the row form, whose rough factor serves only solve_closely().
  void factor(View p, Precision precision = Precision::full, Precision of_rows = Precision::full);
  // Turns right-hand sides into the solution. An empty `y` stands for zeros, and is left empty.
  void solve(Vector& x, Vector& y) const;
  // In the row form, solves for a right-hand side in x alone, and refines until the error is `accuracy` of the solution
  // in the matrix's own norm. Returns nothing if the factor is too poor for that. A `thorough` solve goes on for two
  // more digits, if it can.
  std::optional<Vector> solve_closely(const Vector& rhs, double accuracy, bool thorough) const;

  // Whether the data is wide, and the core has every row.
  bool is_row_form() const {
    return negatives_ > 0 && negatives_ == length(core_.rows) && loose_.rows.empty() && linked_.size() == 0 &&
           q_->empty();
  }
  // Whether this is one Cholesky factorisation, which is stable enough to need no refinement.
  bool is_normal_form() const { return core_.rows.empty() && loose_.columns.empty() && linked_.size() == 0; }

  double solve_cost() const;
  const Dense& dense_factor() const { return factor_; }

 private:
  struct Nodes {
    Indices rows, columns;
    Index size() const { return length(rows) + length(columns); }
    bool operator==(const Nodes&) const = default;
  };

  void cover_data(const Indices& columns, Nodes& rest);
  void link(Nodes rest);
  Vector loose_row_weights() const;
  void add_loose_nodes(Precision precision);
  void add_linked_nodes(View p);
  void solve_rest(Vector& x, Vector& y) const;
  void subtract_couplings(const Vector& x, const Vector& y, Vector* rx, Vector* ry) const;

  const Operator *a_ = nullptr, *q_ = nullptr;
  Index steady_rows_ = 0;
  Vector weights_, q_diagonal_, inverse_diagonal_;
  Nodes core_, loose_, linked_, last_rest_;
  Index negatives_ = 0;  // core rows with positive weights; they come first, then columns, then the other rows
  Indices last_core_columns_;
  GramCache column_gram_, row_gram_;
  std::optional<SparseLdl> ldl_;
  Dense factor_;
  double fresh_cost_ = 0;
  bool needs_precision_ = false, is_exact_ = true;  // the second: whether every pivot is the matrix's own
};

}  // namespace sartor
