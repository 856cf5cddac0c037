#include "task/headers.h"

#include <algorithm>
#include <fstream>
#include <map>

#include "absl/strings/ascii.h"
#include "task/device_code.h"
#include "task/mistake.h"
#include "task/source_text.h"

namespace landrace {

bool IsHeaderName(std::string_view name) {
  constexpr std::string_view kExtensions =
      " .h .hh .hpp .hxx .cuh .clh .inc .inl .ipp .tpp .cu .cl ";
  const std::string extension =
      absl::AsciiStrToLower(std::filesystem::path(name).extension().string());
  const std::vector<std::string_view> parts = front::SplitAt(name, '/');
  const auto odd_part = [](std::string_view part) {
    return part.empty() || part == "." || part == "..";
  };
  const auto odd_character = [](char c) { return absl::ascii_iscntrl(c) || c == '"' || c == '\\'; };
  return kExtensions.find(' ' + extension + ' ') != std::string_view::npos && name.size() <= 1024 &&
         std::none_of(parts.begin(), parts.end(), odd_part) &&
         std::none_of(name.begin(), name.end(), odd_character) &&
         front::AsUtf8(std::string(name)) == name;
}

namespace front {
namespace {

namespace fs = std::filesystem;

class HeaderBundle {
 public:
  explicit HeaderBundle(std::vector<fs::path> roots) : roots_(std::move(roots)) {}

  // Gives the text if `name`, under `folder`, is a header that was not here yet.
  const std::string* Add(const fs::path& folder, const std::string& name) {
    if (!IsHeaderName(name) || texts_.contains(name)) return nullptr;
    std::error_code error;
    const fs::path file = fs::canonical(folder / name, error);
    if (error || !fs::is_regular_file(file, error) || !Holds(file)) return nullptr;
    if (!IsHeaderName(file.filename().string())) return nullptr;
    const auto size = fs::file_size(file, error);
    bytes_ += size;
    if (texts_.size() == kMaxCount || bytes_ > kMaxBytes) {
      Fail("there are more than {} headers or {} MiB of them under {}; name narrower folders",
           kMaxCount, kMaxBytes >> 20, Quoted(AsUtf8(folder.string())));
    }
    std::string text(size, '\0');
    if (!std::ifstream(file, std::ios::binary).read(text.data(), std::ssize(text))) {
      Fail("cannot read the header {}", Quoted(name));
    }
    try {
      // Old headers have Latin-1 in their comments.
      return &(texts_[name] = NormalizeSource(AsUtf8(text)));
    } catch (const Mistake& mistake) {
      Fail("the header {}: {}", Quoted(name), mistake.what());
    }
  }

  bool Holds(const fs::path& canonical) const {
    return std::any_of(roots_.begin(), roots_.end(), [&](const fs::path& root) {
      return std::mismatch(root.begin(), root.end(), canonical.begin(), canonical.end()).first ==
             root.end();
    });
  }

  std::vector<proto::SourceFile> Take() {
    std::vector<proto::SourceFile> files;
    for (auto& [name, text] : texts_) {
      files.emplace_back().set_name(name);
      files.back().set_text(std::move(text));
    }
    return files;
  }

 private:
  static constexpr size_t kMaxCount = 4096;
  static constexpr size_t kMaxBytes = size_t{32} << 20;

  std::vector<fs::path> roots_;
  std::map<std::string, std::string> texts_;
  size_t bytes_ = 0;
};

// The names in the #include lines of `text`.
std::vector<std::string> IncludedNames(std::string_view text) {
  const std::string code = device_code::CodeOf(text);
  std::vector<std::string> names;
  for (std::string_view line : SplitAt(code, '\n')) {
    if (device_code::DirectiveOf(line) != "include") continue;
    const auto included =
        device_code::IncludedFile(text.substr(line.data() - code.data(), line.size()));
    if (!included.empty()) names.emplace_back(included.substr(1, included.size() - 2));
  }
  return names;
}

// `entries` counts what is passed over too, so that a huge tree gives an error and not a long wait.
void AddFolder(const fs::path& root, const fs::path& below, HeaderBundle& bundle, int& entries) {
  constexpr int kMaxEntries = 200'000;
  std::error_code error;
  for (fs::directory_iterator entry(root / below, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    if (++entries > kMaxEntries) {
      Fail("there are more than {} files under {}; name narrower folders", kMaxEntries,
           Quoted(AsUtf8(root.string())));
    }
    const fs::path name = below / entry->path().filename();
    std::error_code unreadable;
    if (!entry->is_directory(unreadable)) {
      bundle.Add(root, name.string());
    } else if (!name.filename().string().starts_with('.')) {
      const fs::path target = fs::canonical(entry->path(), unreadable);
      const bool loops = HeaderBundle({target}).Holds(fs::canonical(root / below, unreadable));
      if (bundle.Holds(target) && !loops) AddFolder(root, name, bundle, entries);
    }
  }
}

}  // namespace

std::string NameBeside(std::string_view includer, std::string_view spelt) {
  return (fs::path(includer).parent_path() / spelt).lexically_normal().string();
}

std::vector<proto::SourceFile> ReadIncludedHeaders(const fs::path& kernel_file,
                                                   std::string_view source) {
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(kernel_file, error).parent_path(), error);
  if (error) return {};
  HeaderBundle bundle({folder});
  std::vector<std::pair<std::string, std::string_view>> pending = {{"", source}};
  while (!pending.empty()) {
    const auto [includer, text] = pending.back();
    pending.pop_back();
    for (const std::string& spelt : IncludedNames(text)) {
      for (const std::string& name : {NameBeside(includer, spelt), NameBeside("", spelt)}) {
        if (const std::string* added = bundle.Add(folder, name)) pending.emplace_back(name, *added);
      }
    }
  }
  return bundle.Take();
}

std::vector<proto::SourceFile> ReadHeaderFolders(const std::vector<fs::path>& folders) {
  std::vector<fs::path> roots;
  for (const fs::path& folder : folders) {
    std::error_code error;
    roots.push_back(fs::canonical(folder.empty() ? "." : folder, error));
    if (error || !fs::is_directory(roots.back(), error)) {
      Fail("cannot include {}: {}", Quoted(AsUtf8(folder.string())),
           error ? error.message() : "it is not a folder");
    }
  }
  HeaderBundle bundle(roots);
  int entries = 0;
  for (const fs::path& root : roots) AddFolder(root, "", bundle, entries);
  return bundle.Take();
}

}  // namespace front
}  // namespace landrace
