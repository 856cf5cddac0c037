# Writes OUTPUT, a C++ table of the path and the text of each .py file under ROOT/landrace.
file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/landrace/*.py)
set(table "namespace landrace {\nextern const char* const kPythonPackage[] = {\n")
foreach(file ${files})
  file(READ ${ROOT}/${file} text)
  string(APPEND table "\"${file}\", R\"embedded(${text})embedded\",\n")
endforeach()
file(WRITE ${OUTPUT} "${table}nullptr};\n}\n")
