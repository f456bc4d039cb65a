// Centres columns of A, and the offsets b, against free intercepts. A column that is nearly a multiple of an
// intercept's, as a timestamp is, makes the Gram matrix singular to working precision. Such a column has no zeros, so
// its centred copy takes no more memory than it does, and sparse data stays sparse.
#pragma once

#include "sartor/reductions/substitution.h"

namespace sartor {

// A column is centred if its ratio to the intercept's varies by at most this fraction. The columns that remain add a
// factor of about 1e5 at most to the condition number of the Gram matrix.
inline constexpr double kMaxRelativeSpread = 1e-2;

// For each variable, whether its penalty is at most a linear cost and it is not in Q.
std::vector<char> mark_free_variables(const StandardForm& model);
bool has_free_intercepts(const StandardForm& model, const Substitution& substitution);

// Reads a sample of the rows. The intercepts are among the variables that `is_free` marks.
Substitution find_centering(const StandardForm& model, const std::vector<char>& is_free,
                            double max_spread = kMaxRelativeSpread);

class ColumnCentering : public SubstitutionReduction {
 public:
  std::string describe() const override;
  bool accepts(const StandardForm& model) override;
};

}  // namespace sartor
