#include "generator/vector_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace landrace {

PackArray VectorPrinter::DeclarePatch(int patch, bool for_each_step) {
  const Patch& found = layout_.patches.patches[patch];
  const Tensor& tensor = out_.storage().tensors[found.tensor];
  PackArray packs{out_.Fresh(tensor.name + "_held"), tensor.type.dtype, found.width};
  const bool stepped = for_each_step && layout_.steps > 1;
  out_.Line(out_.dialect().DeclarePacks(
      packs, stepped ? "[" + out_.Constant("STEPS", layout_.steps) + "]" : "", found.chunks,
      found.may_overhang || !found.mask.empty()));
  if (stepped) packs.name += "[step]";
  return packs;
}

std::string VectorPrinter::Chunk(int patch) const {
  return layout_.patches.patches[patch].chunks > 1 ? "chunk" : "";
}

std::string VectorPrinter::SharedChunk(int patch, const std::string& slot, int64_t copies) const {
  return Chunk(patch).empty() ? slot : fmt::format("chunk * {} + {}", copies, slot);
}

std::string VectorPrinter::Pointer(int tensor, bool written, const Index& address) {
  const std::string name = out_.Parameter(tensor, written);
  return address == 0 ? name
                      : name + " + " + values.Print(address).Within(Expression::Binding::kAtom);
}

VectorPrinter::TensorEnd VectorPrinter::EndOf(const Patch& patch) {
  const Tensor& tensor = out_.storage().tensors[patch.tensor];
  const int64_t size = tensor.type.elements();
  const int64_t rest = size % patch.width;
  if (tensor.growth == 0) {
    return {patch.address.max() >= size - rest, std::to_string(size - rest),
            rest == 0 ? "" : std::to_string(rest)};
  }
  const int64_t capacity = out_.storage().scale.capacity;
  const Index elements =
      (Index::Variable(kSizeVariable, capacity + 1) - capacity) * tensor.growth + size;
  const std::string text = values.Print(elements).Within(Expression::Binding::kAtom);
  if (rest == 0 && tensor.growth % patch.width == 0) return {true, text, ""};
  return {true, fmt::format("{0} / {1} * {1}", text, patch.width),
          fmt::format("{} % {}", text, patch.width)};
}

void VectorPrinter::ForEachChunk(int patch, const Transfer& whole, const Transfer& tail) {
  const Patch& found = layout_.patches.patches[patch];
  // An address may itself be read from a tensor, and that read cannot wait for the patches.
  const std::map<int, PackArray> loaded = std::exchange(values.loaded, {});
  out_.If(values.PrintMask(found.mask), [&] {
    out_.Repeat("chunk", found.chunks, "", [&] {
      if (!found.may_overhang) return out_.Line(whole(Pointer(found.tensor, false, found.address)));
      const std::string at = out_.Fresh("offset");
      out_.DeclareIndex(at, values.Print(found.address).text);
      const std::string pointer = out_.Parameter(found.tensor, false) + " + " + at;
      const TensorEnd end = EndOf(found);
      out_.Line(fmt::format("if ({}) {}",
                            AllOf({found.address.min() < 0 ? at + " >= 0" : "",
                                   end.reached ? fmt::format("{} < {}", at, end.whole) : ""}),
                            whole(pointer)));
      if (end.reached && !end.rest.empty()) {
        out_.Line(fmt::format("else if ({} == {}) {}", at, end.whole, tail(pointer)));
      }
    });
  });
  values.loaded = loaded;
}

// At either end of the tensor, the elements that exist are loaded one by one.
void VectorPrinter::LoadUnaligned(const Patch& patch, const PackArray& into) {
  const std::map<int, PackArray> loaded = std::exchange(values.loaded, {});
  const Tensor& tensor = out_.storage().tensors[patch.tensor];
  const std::string name = out_.Parameter(patch.tensor, false);
  const std::string chunk = patch.chunks > 1 ? "chunk" : "0";
  out_.If(values.PrintMask(patch.mask), [&] {
    out_.Repeat("chunk", patch.chunks, "", [&] {
      const std::string at = out_.Fresh("offset");
      out_.DeclareIndex(at, values.Print(patch.address).text);
      out_.If(
          fmt::format("{0} >= 0 && {0} <= {1}", at, tensor.type.elements() - patch.width),
          [&] {
            out_.Line(out_.dialect().LoadPack(into, chunk, name + " + " + at, CacheHint::kCached));
          },
          [&] {
            out_.Line("#pragma unroll");
            out_.Scope(fmt::format("for (int i = 0; i < {}; ++i)", patch.width), [&] {
              out_.Line(fmt::format(
                  "if ({0} + i >= 0 && {0} + i < {1}) {2}[{3} * {4} + i] = {5};", at,
                  tensor.type.elements(), into.name, chunk, patch.width,
                  out_.dialect().Widen(fmt::format("{}[{} + i]", name, at), into.dtype)));
            });
          });
    });
  });
  values.loaded = loaded;
}

void VectorPrinter::LoadPatch(int patch, const PackArray& into, CacheHint hint) {
  const Patch& found = layout_.patches.patches[patch];
  if (found.unaligned && found.may_overhang) return LoadUnaligned(found, into);
  ForEachChunk(
      patch,
      [&](const std::string& from) {
        return out_.dialect().LoadPack(into, Chunk(patch), from, hint);
      },
      [&](const std::string& from) {
        return out_.dialect().LoadTail(into, Chunk(patch), from,
                                       EndOf(layout_.patches.patches[patch]).rest);
      });
}

PackArray VectorPrinter::FetchPatch(int patch) {
  PackArray packs = DeclarePatch(patch, false);
  LoadPatch(patch, packs,
            layout_.IsStreamed(patch, out_.storage()) ? layout_.load_hint : CacheHint::kCached);
  return packs;
}

std::map<int, PackArray> VectorPrinter::DeclareShared(const std::set<int>& patches,
                                                      int64_t copies) {
  const auto pack_bytes = [&](int patch) {
    const Patch& found = layout_.patches.patches[patch];
    return std::max(4, found.width * ByteSize(out_.storage().tensors[found.tensor].type.dtype));
  };
  // The widest come first, so that all are aligned.
  std::vector<int> order(patches.begin(), patches.end());
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return pack_bytes(a) > pack_bytes(b); });
  std::map<int, PackArray> shared;
  int64_t offset = 0;
  for (int patch : order) {
    const Patch& found = layout_.patches.patches[patch];
    const Tensor& tensor = out_.storage().tensors[found.tensor];
    shared[patch] = {out_.Fresh(tensor.name + "_shared"), tensor.type.dtype, found.width};
    for (const std::string& line :
         out_.dialect().DeclareSharedPacks(shared[patch], copies * found.chunks, offset)) {
      out_.Line(line);
    }
    offset += copies * found.chunks * pack_bytes(patch);
  }
  return shared;
}

void VectorPrinter::CopyToShared(int patch, const PackArray& from, const PackArray& shared,
                                 const std::string& slot, int64_t copies) {
  out_.Repeat("chunk", layout_.patches.patches[patch].chunks, "", [&] {
    out_.Line(
        out_.dialect().CopyPack(shared, SharedChunk(patch, slot, copies), from, Chunk(patch)));
  });
}

void VectorPrinter::CopyFromShared(int patch, const PackArray& to, const PackArray& shared,
                                   const std::string& slot, int64_t copies) {
  out_.Repeat("chunk", layout_.patches.patches[patch].chunks, "", [&] {
    out_.Line(out_.dialect().CopyPack(to, Chunk(patch), shared, SharedChunk(patch, slot, copies)));
  });
}

void VectorPrinter::StartCopyToShared(int patch, const PackArray& shared, const std::string& slot,
                                      int64_t copies) {
  const std::string chunk = SharedChunk(patch, slot, copies);
  out_.dialect().Use("copy_async");
  ForEachChunk(
      patch,
      [&](const std::string& from) {
        return fmt::format("copy_async({}[{}], {});", shared.name, chunk, from);
      },
      [&](const std::string& from) {
        return out_.dialect().LoadTail(shared, chunk, from,
                                       EndOf(layout_.patches.patches[patch]).rest);
      });
}

// The store rounds anyway, so a last cast to its type is left to it.
Expression VectorPrinter::StoredValue(const StageStore& store) {
  const Program& program = layout_.stage.program;
  const Value& value = program[store.value];
  const DType stored = out_.storage().tensors[store.tensor].type.dtype;
  const bool rounds_twice = value.is(Op::kCast) && value.rounding == stored &&
                            program[value.operands[0]].type == value.type;
  return values.Converted(values.Print(rounds_twice ? value.operands[0] : store.value), value.type,
                          ComputeType(stored));
}

void VectorPrinter::PrintWholeVector(const std::vector<StageStore>& stores, const std::string& live,
                                     const KernelWriter::Body& each) {
  Dialect& dialect = out_.dialect();
  const int vector = layout_.vector;
  const auto stored_type = [&](const StageStore& store) {
    return out_.storage().tensors[store.tensor].type.dtype;
  };
  // Nothing is written until all is computed, as an output may take the place of an input.
  std::vector<std::string> results;
  for (const StageStore& store : stores) {
    results.push_back(out_.Fresh(out_.storage().tensors[store.tensor].name + "_new"));
    out_.Line(fmt::format("{} {}{};", dialect.ArrayType(ComputeType(stored_type(store))),
                          results.back(),
                          vector > 1 ? "[" + out_.Constant("VECTOR", vector) + "]" : ""));
  }
  const std::string element = vector > 1 ? "[e]" : "";
  out_.Repeat("e", vector, "VECTOR", [&] {
    if (each) each();
    for (size_t i = 0; i < stores.size(); ++i) {
      out_.Line(fmt::format("{}{} = {};", results[i], element, StoredValue(stores[i]).text));
    }
  });
  if (stores.empty()) return;
  out_.If(live, [&] {
    for (size_t i = 0; i < stores.size(); ++i) {
      const StageStore& store = stores[i];
      const DType stored = stored_type(store);
      const int width = StoreWidth(store.address, stored, vector, layout_.widest_access);
      if (width == 1) {
        out_.Repeat("e", vector, "VECTOR", [&] {
          values.PrintStore(store.tensor, values.Print(store.address).text, results[i] + element,
                            ComputeType(stored));
        });
        continue;
      }
      const Index offset = Index::Variable(kChunkVariable, vector / width) * width;
      out_.Repeat("chunk", vector / width, "", [&] {
        out_.Line(dialect.StorePack(
            stored, width,
            Pointer(store.tensor, true, Replace(store.address, {{kElementVariable, offset}})),
            offset == 0 ? results[i] : results[i] + " + " + values.Print(offset).text,
            layout_.store_hint));
      });
    }
  });
}

void VectorPrinter::ForEachElement(const std::vector<StageStore>& stores, const std::string& live,
                                   const KernelWriter::Body& each) {
  std::vector<Index> whole;
  for (const Index& condition : layout_.valid) {
    const Index first = Replace(condition, {{kElementVariable, 0}});
    const Index last = Replace(condition, {{kElementVariable, layout_.vector - 1}});
    whole.push_back((last - first).constant() < 0 ? last : first);
  }
  const auto print_edge = [&] {
    out_.Repeat("e", layout_.vector, "VECTOR", [&] {
      out_.If(values.PrintMask(layout_.valid), [&] {
        if (each) each();
        for (const StageStore& store : stores) values.PrintNamed(store.value);
        for (const StageStore& store : stores) {
          out_.If(live, [&] {
            values.PrintStore(store.tensor, values.Print(store.address).text,
                              values.Print(store.value), layout_.stage.program[store.value].type);
          });
        }
      });
    });
  };
  out_.If(
      values.PrintMask(whole), [&] { PrintWholeVector(stores, live, each); }, print_edge);
}

}  // namespace landrace
