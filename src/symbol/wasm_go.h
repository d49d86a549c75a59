#ifndef USP_SYMBOL_WASM_GO_H
#define USP_SYMBOL_WASM_GO_H

#include "symbol/source.h"

usp_symbol_source_fn usp_wasm_go_symbols;

#endif
