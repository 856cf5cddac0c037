#include "generator/gene_reader.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <utility>

namespace landrace {

const std::string* GeneReader::Requested(const std::string& name) const {
  const auto found = genome_.find(name);
  return frozen_ || found == genome_.end() ? nullptr : &found->second;
}

void GeneReader::Record(Gene gene) {
  if (!frozen_ && gene.values.size() > 1) genes_.push_back(std::move(gene));
}

int64_t GeneReader::Number(const std::string& name, const std::vector<int64_t>& values,
                           int64_t preferred, Trait trait, int direction) {
  int64_t wanted = preferred;
  if (const std::string* text = Requested(name)) {
    std::from_chars(text->data(), text->data() + text->size(), wanted);
  }
  // Sizes are near one another by ratio, not by difference.
  const auto scale = [](int64_t value) {
    return std::log(static_cast<double>(std::max<int64_t>(value, 0)) + 0.5);
  };
  auto nearest = std::find(values.begin(), values.end(), wanted);
  if (nearest == values.end() || wanted <= 0) {
    const double target = scale(wanted);
    nearest = std::min_element(values.begin(), values.end(), [&](int64_t a, int64_t b) {
      return std::abs(scale(a) - target) < std::abs(scale(b) - target);
    });
  }
  Gene gene{name, {}, static_cast<int>(nearest - values.begin()), trait, direction};
  gene.values.reserve(values.size());
  for (int64_t value : values) gene.values.push_back(std::to_string(value));
  Record(std::move(gene));
  return *nearest;
}

std::string GeneReader::Word(const std::string& name, const std::vector<std::string>& values,
                             const std::string& preferred, Trait trait, int direction) {
  const std::string* requested = Requested(name);
  auto found = requested ? std::find(values.begin(), values.end(), *requested) : values.end();
  if (found == values.end()) found = std::find(values.begin(), values.end(), preferred);
  if (found == values.end()) found = values.begin();
  Record({name, values, static_cast<int>(found - values.begin()), trait, direction});
  return *found;
}

std::vector<int64_t> PowersOfTwo(int64_t low, int64_t high) {
  std::vector<int64_t> values;
  for (int64_t value = NextPowerOfTwo(low); value <= high; value *= 2) values.push_back(value);
  if (values.empty()) values.push_back(low);
  return values;
}

int64_t NextPowerOfTwo(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(value, 1))));
}

}  // namespace landrace
