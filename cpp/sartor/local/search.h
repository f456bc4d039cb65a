// A search for the best local optimum: several starts, and exchanges of entries under a cardinality.
#pragma once

#include "sartor/local/climb.h"

namespace sartor {

struct Seed {
  Vector x;  // not a number where the search is to choose
  Vector multipliers;
};

struct Finding {
  Candidate best;
  std::string method;
  Index iterations = 0;
};

// Throws InputError if no start is inside the domain.
Finding search(NonconvexProblem& model, decltype(&make_alternation) alternation, const Seed& seed,
               const Options& options, Runtime& runtime, double sense);

// Whether `one` is the better answer: feasible first, then lower by more than rounding, then nearer to converged.
bool is_better(const Candidate& one, const Candidate& other, double tolerance);

// Improves a local optimum in place, by letting one more entry be nonzero and then setting another to zero.
void exchange_entries(Climb& climb, Candidate& best, double tolerance);

}  // namespace sartor
