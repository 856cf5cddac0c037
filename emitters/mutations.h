// Ways to make a genome from another. They know genes by their shape alone, and never by name.
#pragma once

#include <optional>
#include <vector>

#include "archive/descriptors.h"
#include "archive/draw.h"
#include "archive/gradients.h"
#include "emitters/leanings.h"
#include "generator/genome.h"

namespace landrace {

using Genes = std::vector<Gene>;

// All of its values are integers.
bool IsNumeric(const Gene& gene);

// The parent's genome with one gene set to another of its values. With `follow`, the later genes
// of that gene's owner are left out, so that they take the values that suit the change.
Genome WithValue(const Genes& genes, int gene, int value, bool follow);

// One for each other value of the gene, up to two steps away for a number. No other gene follows.
std::vector<Genome> NearChanges(const Genes& genes, int gene);

// How far moving a gene to `value` goes along the gradient, from -1 to 1.
double Alignment(const Descriptors& descriptors, const Gradient& gradient, const Gene& gene,
                 int value);

// Each of these gives nothing where the parent has no genes of the kind that it needs.

// One gene moves, mostly by one step, and likelier along the gradient and the leanings.
std::optional<Genome> StepGene(const Genes& genes, const Descriptors& descriptors,
                               const Gradient& gradient, Rng& rng,
                               const Leanings* leanings = nullptr);
// One gene takes any other value, likelier in the same way, and the later genes of its owner
// follow. Genes that are not numbers are preferred.
std::optional<Genome> SwitchGene(const Genes& genes, const Descriptors& descriptors,
                                 const Gradient& gradient, Rng& rng,
                                 const Leanings* leanings = nullptr);
// One number of an owner steps up, and another steps down.
std::optional<Genome> MoveFactor(const Genes& genes, Rng& rng);
// One owner's genes come from the donor. If the two differ in one owner only, half of them do.
std::optional<Genome> TakeStage(const Genes& genes, const Genes& donor, Rng& rng);

}  // namespace landrace
