// A class of problems: a program over named inputs, and the terms of the normal form. It holds no data and no sizes
// beyond those the user fixed.
#pragma once

#include "sartor/functions/function.h"

namespace sartor {

// Every value is a matrix in column order, and a vector is one column. Elementwise operations broadcast.
// The terms of the normal form are affine in the variables. On a tape, what is marked constant may vary too.
#define SARTOR_OPERATIONS(EACH)                                                                            \
  EACH(input)           /* constants: which */                                                             \
  EACH(number)          /* constants: the number */                                                        \
  EACH(symbol)          /* a named size; constants: which */                                               \
  EACH(slice_size)      /* (size); constants: start, stop and step, with NaN for none */                   \
  EACH(variable)        /* (rows, columns); constants: an identity, and whether it is symmetric */         \
  EACH(placeholder)     /* like a variable, for a term's value: its coefficients are the term's weights */ \
  EACH(argument)        /* the piecewise function z -> z, from which others are built */                   \
  EACH(add)             /* (any number) */                                                                 \
  EACH(multiply)        /* (a, b), elementwise */                                                          \
  EACH(divide)          /* (a, b) */                                                                       \
  EACH(matmul)          /* (a, b) */                                                                       \
  EACH(transpose)       /* (a) */                                                                          \
  EACH(reshape)         /* (a, rows, columns) */                                                           \
  EACH(broadcast)       /* (a, rows, columns) */                                                           \
  EACH(sum)             /* (a); constants: the axis, or -1 for all */                                      \
  EACH(gather)          /* (a, places) */                                                                  \
  EACH(slice)           /* (a); constants: the axis, start, stop and step */                               \
  EACH(concatenate)     /* (any number); constants: the axis */                                            \
  EACH(diagonal)        /* (a): a square matrix's diagonal */                                              \
  EACH(diagonal_matrix) /* (a) */                                                                          \
  EACH(triangle)        /* (a): the symmetric part's lower triangle, scaled to keep lengths */             \
  EACH(cumsum)          /* (constant), down each column */                                                 \
  EACH(maximum)         /* (any number of constants and piecewise functions) */                            \
  EACH(huber)           /* (a constant or a piecewise function, threshold) */                              \
  EACH(apply)           /* (constant): a function's values */                                              \
  EACH(checked_psd)     /* (constant): itself, if it is symmetric and positive semidefinite */             \
  EACH(checked_nonneg)  /* (constant): itself, if it has no negative entry */                              \
  EACH(checked_count)   /* (size): no value; binding fails if the size is zero */                          \
  EACH(squared_norm)    /* (constant): the sum of the squared entries */                                   \
  EACH(expanded_square) /* (expanded, direct, data), only on a tape: two forms of one sum of squares */    \
  EACH(inverse)         /* (a), only on a tape: of the symmetric part, if that is positive definite */     \
  EACH(square_root)     /* (constant P): an R with R'R = P */                                              \
  EACH(inverse_root)    /* (constant P): an R with R'R = inverse(P) */

enum class Operation {
#define SARTOR_ENUMERATE(name) name,
  SARTOR_OPERATIONS(SARTOR_ENUMERATE)
#undef SARTOR_ENUMERATE
};

// Which entries of a matrix a function takes together.
enum class Grouping { entries, rows, all };

struct Call {
  FunctionMaker make = nullptr;
  Grouping grouping = Grouping::entries;
  std::vector<double> constants;
  std::string name = {};  // for error messages; an export leaves it empty

  FunctionShape shape_for(Index rows, Index columns) const {
    const Index groups = grouping == Grouping::entries ? rows * columns : grouping == Grouping::rows ? rows : 1;
    return {groups, groups ? rows * columns / groups : 1, rows, columns, constants};
  }
};

// Its arguments are earlier instructions.
struct Instruction {
  Operation operation;
  Indices arguments;
  std::vector<double> constants;
  Call call = {};
};

struct InputSpec {
  std::string name;
  std::vector<Index> shape;  // a negative entry -1 - k stands for symbol k
  int sign = 0;
};

inline constexpr int kNone = -1;

// The numbers are instructions.
struct TermSpec {
  enum Kind { function, piecewise, at_most_zero, zero, quadratic } kind;
  int argument;
  int form = kNone;    // the piecewise function, or the quadratic's matrix
  int value = kNone;   // the placeholder for its value, or none for a weight of one
  int linear = kNone;  // a placeholder for the argument itself, whose coefficients become a tilt
  int level = kNone;   // if given, the term is the constraint "weighted value + level <= 0", summed down to its size
  Call call = {};
};

// A constraint on one variable that has a projection: on each column (axis 0), on each row (1), or on the whole (-1).
struct SetSpec {
  enum Kind { ball, sphere, orthonormal, cardinality };
  int kind, variable, axis;
  int size;  // the radius, the number of nonzeros, or what should be the identity matrix
  int term;  // the curved term that says the same, if there is one
};

// A variable to alternate over. If the two are given, `smooth` is tr(M gram M') / 2 - tr(M' pull) in M, which is the
// variable or its transpose.
struct BlockSpec {
  int variable, gram, pull, transposed;
};

struct Description {
  std::vector<std::string> symbols;
  std::vector<InputSpec> inputs;
  std::vector<Instruction> program;
  std::vector<TermSpec> terms;
  int objective = kNone;        // affine in the variables and the placeholders
  int exact_objective = kNone;  // as the user wrote it, where auxiliary variables make the two differ
  Indices outputs;              // the user's variables
  double sense = 1;             // -1 if the user maximises the objective's negative

  // A model that is not known to be convex has these as well, and runs them on a tape.
  int smooth = kNone;  // a further part of the objective
  // Terms of any argument. `value` is the weight itself, and the piecewise function is max(z, 0).
  std::vector<TermSpec> curved = {};
  std::vector<SetSpec> sets = {};
  std::vector<BlockSpec> blocks = {};
};

}  // namespace sartor
