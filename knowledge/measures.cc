#include "knowledge/measures.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"

namespace landrace {
namespace {

// A measure is `factor` times the gene's value, or `factor` over it.
struct Formula {
  const char* name = nullptr;
  double factor = 1;
  bool inverse = false;
};

std::optional<double> GeneNumber(const std::string& value) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(value, &number) || number < 0) return std::nullopt;
  return static_cast<double>(number);
}

bool KeepsRow(const proto::StageSchedule& stage) {
  const auto gene = stage.genes().find("residency");
  return gene != stage.genes().end() && gene->second != "memory";
}

// What `kind` measures in a stage like `model`, with the factor of `stage`.
Formula FormulaFor(const proto::StageSchedule& model, const proto::StageSchedule& stage,
                   const std::string& kind) {
  constexpr double kShortRowBytes = 8192;
  const bool across = stage.folds() && stage.strided();
  const double vector_rows = across ? CountIn(stage, "vector") : 1;
  const double row_bytes =
      static_cast<double>(stage.row_length()) * stage.loaded_bytes() * vector_rows;
  if (kind == "vector") return {"access_bytes", static_cast<double>(stage.element_bytes())};
  if (kind == "cluster" && KeepsRow(model)) return {"row_bytes_a_block", row_bytes, true};
  if (kind == "rows" && across) return {"width_bytes", vector_rows * stage.element_bytes()};
  if (kind == "rows") return {"threads", CountIn(stage, "lanes")};
  if (kind == "lanes") {
    const double model_bytes = static_cast<double>(model.row_length()) * model.loaded_bytes();
    if (KeepsRow(model) || (!across && model_bytes <= kShortRowBytes)) {
      return {"bytes_a_thread", row_bytes / CountIn(stage, "cluster"), true};
    }
    if (across) return {"threads", CountIn(stage, "rows")};
  }
  if (kind == "split") return {"split_bytes", row_bytes / CountIn(stage, "lanes"), true};
  if (kind == "occupancy")
    return {"threads_an_sm", CountIn(stage, "lanes") * CountIn(stage, "rows")};
  return {};
}

// One block for a row is a kind of schedule, and not an amount.
bool IsUndivided(const std::string& kind, double value) {
  return value <= 1 && (kind == "cluster" || kind == "split");
}

// By whole doublings, as the counts between powers of two suit only some sizes.
std::string GrownBy(double count, double growth) {
  const double grown = count * std::exp2(std::round(std::log2(growth)));
  return std::to_string(std::llround(std::clamp(grown, 1.0, 1e9)));
}

}  // namespace

double CountIn(const proto::StageSchedule& stage, const std::string& kind) {
  const auto gene = stage.genes().find(kind);
  return gene == stage.genes().end() ? 1 : std::max(GeneNumber(gene->second).value_or(1), 1.0);
}

std::optional<Measure> MeasureOf(const proto::StageSchedule& stage, const std::string& kind,
                                 const std::string& value) {
  const std::optional<double> number = GeneNumber(value);
  if (!number) return std::nullopt;
  const Formula formula = FormulaFor(stage, stage, kind);
  if (formula.name == nullptr || *number == 0 || IsUndivided(kind, *number)) {
    return Measure{kind, *number};
  }
  return Measure{formula.name,
                 formula.inverse ? formula.factor / *number : formula.factor * *number};
}

std::optional<std::string> ScaledValue(const proto::StageSchedule& from,
                                       const proto::StageSchedule& to, const std::string& kind) {
  const auto gene = from.genes().find(kind);
  if (gene == from.genes().end()) return std::nullopt;
  const std::optional<double> number = GeneNumber(gene->second);
  if (!number || *number == 0 || IsUndivided(kind, *number)) return gene->second;
  const Formula old = FormulaFor(from, from, kind);
  const double growth = FormulaFor(from, to, kind).factor / std::max(old.factor, 1.0);
  return GrownBy(*number, old.inverse ? growth : 1 / growth);
}

std::optional<std::string> RelativeValue(const proto::StageSchedule& from,
                                         const proto::StageSchedule& to, const std::string& kind) {
  if (!from.guesses().contains(kind) || !from.genes().contains(kind)) return std::nullopt;
  const double number = GeneNumber(from.genes().at(kind)).value_or(0);
  const double guess = GeneNumber(from.guesses().at(kind)).value_or(0);
  if (number == 0 || guess == 0) return ScaledValue(from, to, kind);
  return GrownBy(CountIn(to, kind), number / guess);
}

}  // namespace landrace
