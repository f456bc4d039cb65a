// A description as constant tables, which compile quickly however long they are.
#pragma once

#include "sartor/solver/solver.h"
#include "standalone/interface.h"

namespace sartor::standalone {

struct CallRow {
  FunctionMaker make = nullptr;
  Grouping grouping = Grouping::entries;
  std::initializer_list<double> constants = {};
};

struct StepRow {
  Operation operation;
  std::initializer_list<int> arguments;
  std::initializer_list<double> constants = {};
  CallRow call = {};
};

struct TermRow {
  TermSpec::Kind kind;
  int argument;
  int form = kNone, value = kNone, linear = kNone, level = kNone;
  CallRow call = {};
};

// `array` is a place among the caller's inputs, then the constants, then the kernel matrices.
struct InputRow {
  const char* name;
  std::initializer_list<Index> shape;
  int sign;
  int array;
};

struct ConstantRow {
  int dimensions;
  sartor_matrix matrix;
};

struct Tables {
  std::initializer_list<const char*> symbols;
  std::initializer_list<InputRow> inputs;
  std::span<const ConstantRow> constants = {};
  std::initializer_list<StepRow> program;
  std::initializer_list<TermRow> terms;
  int objective, exact_objective;
  std::initializer_list<int> outputs;
  double sense;
  int smooth = kNone;
  std::initializer_list<TermRow> curved = {};
  std::initializer_list<SetSpec> sets = {};
  std::initializer_list<BlockSpec> blocks = {};
  Plan plan;
  void (*add_kernels)(std::vector<Array>& arrays) = nullptr;
};

extern const Tables kTables;  // generated

}  // namespace sartor::standalone
