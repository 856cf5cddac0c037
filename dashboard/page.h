// The page that the dashboard serves and a report holds. It has no data: its script asks for JSON
// documents by key, from the server or from the report's own file.
#pragma once

#include <string>

namespace landrace {

enum class PageKind { kLive, kReport };

// Lets the page's own scripts and style run, and nothing else. Only a live page may fetch.
std::string ContentSecurityPolicy(PageKind kind);

// A whole page, though more elements may follow it.
std::string PageHtml(PageKind kind);

}  // namespace landrace
