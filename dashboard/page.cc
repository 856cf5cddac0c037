#include "dashboard/page.h"

#include <fmt/format.h>

#include "absl/strings/escaping.h"
#include "workers/fleet/certificates.h"

namespace landrace {
namespace {

constexpr const char* kChartLibrary =
#include "dashboard/chart.inc"
    ;
constexpr const char* kPageScript = "'use strict';\n"
#include "dashboard/scripts.inc"
    ;
constexpr const char* kPageStyle =
#include "dashboard/page/style.css.inc"
    ;
constexpr const char* kPageBody =
#include "dashboard/page/body.html.inc"
    ;

std::string HashSource(const char* text) {
  return fmt::format("'sha256-{}'", absl::Base64Escape(absl::HexStringToBytes(Sha256Hex(text))));
}

}  // namespace

std::string ContentSecurityPolicy(PageKind kind) {
  return fmt::format(
      "default-src 'none'; script-src {} {}; style-src {}; img-src data:; connect-src {}; "
      "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
      HashSource(kChartLibrary), HashSource(kPageScript), HashSource(kPageStyle),
      kind == PageKind::kLive ? "'self'" : "'none'");
}

std::string PageHtml(PageKind kind) {
  return fmt::format(R"(<!doctype html>
<html lang="en" data-kind="{}">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>landrace</title>
<style>{}</style>
{}<script>{}</script>
<script>{}</script>
)",
                     kind == PageKind::kLive ? "live" : "report", ContentSecurityPolicy(kind),
                     kPageStyle, kPageBody, kChartLibrary, kPageScript);
}

}  // namespace landrace
