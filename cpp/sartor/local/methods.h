// The local methods by name, for a plan that does not need their definitions.
#pragma once

#include <memory>

namespace sartor {

class KktResidualChecker;
class Stage;
struct NonconvexIterate;

// One block after another, each projected on its sets.
std::unique_ptr<Stage> make_alternation(NonconvexIterate& at, KktResidualChecker& kkt);

inline constexpr char kAlternation[] = "alternation over blocks", kTape[] = "quasi-Newton and Newton on a tape";

}  // namespace sartor
