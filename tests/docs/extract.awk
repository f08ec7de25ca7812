# Takes the fenced blocks out of Markdown pages, and writes to the file `out` the `part` asked for:
#   program   the C++ block that has a main function
#   snippets  one program that runs all other C++ blocks in order, each as a function's body
#   printed   the text blocks, which show what the C++ before them prints
# Each block's output, printed or shown, comes after the line "== PAGE:LINE" of its C++.
BEGIN {
  printf "" >out
  if (part != "printed") print "#include <cstdio>" >out
  if (part == "snippets") {
    print "#include <spool/data.hpp>\nusing namespace spool;\nint main() {" >out
  }
}

/^```$/ {
  whole = block ~ /\nint main\(/
  depth = split(FILENAME, path, "/")
  if (language == "cpp") heading = "== " path[depth] ":" start
  if (language == "cpp" && part == (whole ? "program" : "snippets")) {
    printf "%sstd::puts(\"%s\");\n", whole ? "const int heading_printed = " : "", heading >out
    printf "%s\n#line %d \"%s\"%s\n%s\n", whole ? "" : "{", start, FILENAME, block, whole ? "" : "}" >out
  }
  if (language == "text" && part == "printed") print heading block >out
  language = ""
  next
}
/^```/ { language = substr($0, 4); block = ""; start = FNR + 1; next }
language != "" { block = block "\n" $0 }

END { if (part == "snippets") print "}" >out }
