// Coordinate descent in pairs, which keeps one linear equality (Platt 1998; Fan, Chen and Lin 2005).
#pragma once

#include "sartor/engines/block_qp.h"

namespace sartor {

// Whether there is just one row, and it is an equality in every variable.
bool allows_exchange(const FewRows& rows);

// Moves variables to their bounds, in a shuffled order, until the row holds or none is left.
void meet_equality(const StandardForm& model, const FewRows& rows, Vector& x);

// Returns whether the worst violation fell by `factor` within `budget` nanoseconds. A pair cancels what its two
// variables share, so this is fast under a matrix of low rank, where single moves crawl.
bool exchange_until(BlockQp& qp, double factor, double budget);

}  // namespace sartor
