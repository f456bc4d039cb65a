// Algorithms meet the domain of a function such as log or sqrt only to the tolerance, and a user who evaluates the
// function at the solution would get NaN.
#pragma once

#include "sartor/problem/problem_scaling.h"

namespace sartor {

// A point near x at which the arguments of such functions are inside their domains, by simultaneous projections
// (Cimmino 1938). Empty if x is already such a point, or if none is found.
Vector restore_domains(const StandardForm& model, LazyScaling& scaling, const Iterate& point);

}  // namespace sartor
