# Takes the fenced blocks out of Markdown pages, and writes to the file `out` the `part` asked for:
#   program   the C++ block that has a main function
#   snippets  one program that runs all other C++ blocks in order, each as a function's body
#   printed   the text blocks, which show what the C++ before them prints
BEGIN {
  printf "" >out
  if (part == "snippets") {
    print "#include <spool/data.hpp>\nusing namespace spool;\nint main() {" >out
  }
}

/^```$/ {
  whole = block ~ /\nint main\(/
  if (language == "cpp" && part == (whole ? "program" : "snippets")) {
    printf "%s\n#line %d \"%s\"%s\n%s\n", whole ? "" : "{", start, FILENAME, block, whole ? "" : "}" >out
  }
  if (language == "text" && part == "printed") print substr(block, 2) >out
  language = ""
  next
}
/^```/ { language = substr($0, 4); block = ""; start = FNR + 1; next }
language != "" { block = block "\n" $0 }

END { if (part == "snippets") print "}" >out }
