// The part of workload.h that speaks to people.
#include <fmt/format.h>

#include "knowledge/workload.h"

namespace landrace {
namespace {

std::string WithCommas(int64_t number) {
  std::string text = std::to_string(number);
  for (int at = static_cast<int>(text.size()) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

// A situation's length stands for the range from half of it to twice it.
std::string LinesText(const proto::WorkloadFacts& situation, const std::string& lines) {
  constexpr int64_t kLongest = 1 << 23;
  const int64_t length = situation.row_length();
  const char* size = length < 64        ? "very short"
                     : length < 1024    ? "short"
                     : length < 16384   ? "medium"
                     : length < 1 << 18 ? "long"
                                        : "very long";
  return fmt::format("{}{} {} ({} {} elements)", situation.rows() < 128 ? "a few " : "", size,
                     lines, WithCommas(length / 2),
                     length >= kLongest ? "or more" : "to " + WithCommas(2 * length - 1));
}

std::string SubjectText(const proto::WorkloadFacts& situation) {
  const std::string& family = situation.family();
  if (family == "kernel") return "your own kernel, on " + LinesText(situation, "rows");
  if (family == "transpose") return "a transpose into " + LinesText(situation, "rows");
  if (family == "elementwise") {
    const std::string work = situation.gathers() ? "a gather" : "elementwise work";
    if (!situation.broadcasts()) return work + " on flat tensors";
    return work + " with a broadcast or a slice, on " + LinesText(situation, "rows");
  }
  const bool columns = situation.strided() && family != "window";
  return fmt::format("{} {} {}", situation.operation(), columns ? "down" : "over",
                     LinesText(situation, columns ? "columns" : "rows"));
}

}  // namespace

std::string SituationText(const proto::WorkloadFacts& situation) {
  std::string text = fmt::format("{} of {}", SubjectText(situation), situation.dtype());
  if (situation.tf32()) text += ", with TF32 allowed";
  if (situation.segmented()) text += ", each in separate pieces";
  if (situation.alignment() < 16) text += ", not aligned to 16 bytes";
  if (situation.streams() > 1) text += ", from several large inputs";
  if (situation.read_bytes() < 8 << 20) text += ", under 8 MB in all";
  return text;
}

std::string SituationKeywords(const proto::WorkloadFacts& situation) {
  std::string words = situation.family();
  if (situation.family() == "normalisation") words += " reduction";
  if (situation.operation() == "cross entropy") words += " loss vocabulary";
  if (situation.operation() == "layer norm") words += " group norm instance norm variance";
  if (situation.operation() == "softmax") words += " attention";
  if (situation.gathers() && !Folds(situation)) words += " gather";
  if (situation.alignment() < 16) words += " odd";
  if (situation.rows() >= 4096) words += " many";
  return words + (situation.read_bytes() < 8 << 20 ? " small" : " large");
}

}  // namespace landrace
