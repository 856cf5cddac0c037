#include "knowledge/tips.h"

#include <algorithm>
#include <set>

namespace landrace {

std::vector<Tip> TopTips(const std::vector<Tip>& tips, proto::Bottleneck bottleneck, int count) {
  constexpr double kOtherStateWeight = 0.3;
  const auto worth = [&](const Tip* tip) {
    const bool fits = bottleneck == proto::BOTTLENECK_UNSPECIFIED || bottleneck == tip->bottleneck;
    return tip->score * (fits ? 1 : kOtherStateWeight);
  };
  std::vector<const Tip*> ranked;
  for (const Tip& tip : tips) ranked.push_back(&tip);
  std::stable_sort(ranked.begin(), ranked.end(),
                   [&](const Tip* a, const Tip* b) { return worth(a) > worth(b); });
  std::vector<Tip> top;
  std::set<std::string> subjects;
  const auto take = [&](bool pitfalls, int64_t until) {
    for (const Tip* tip : ranked) {
      if (std::ssize(top) >= until) return;
      if (tip->pitfall == pitfalls && subjects.insert(tip->subject).second) top.push_back(*tip);
    }
  };
  take(/*pitfalls=*/false, count - count / 3);
  take(/*pitfalls=*/true, std::ssize(top) + count / 3);
  take(/*pitfalls=*/false, count);
  std::stable_partition(top.begin(), top.end(), [](const Tip& tip) { return !tip.pitfall; });
  return top;
}

}  // namespace landrace
