// node pyodide.js FOLDER CODE: runs CODE in the Pyodide of that folder, beside guest.py.
const { readFileSync } = require("node:fs");

const [folder, code] = process.argv.slice(2);
require(`${folder}/pyodide.js`).loadPyodide({ indexURL: `${folder}/` }).then((python) => {
  python.FS.writeFile("/home/pyodide/guest.py", readFileSync(`${__dirname}/guest.py`));
  python.runPython(code);
});
