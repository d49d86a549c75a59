/* Drives LLVM's demanglers. demangle_limits.c bounds their memory, which bounds the time of all but
 * the Itanium one: its tree shares nodes, and can take for ever to print nothing. So each node is
 * weighed as it is made, and a tree that is too heavy or too deep is never printed. */
#include "symbol/demangle_llvm.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/Demangle/ItaniumDemangle.h>
#include <llvm/Demangle/MicrosoftDemangle.h>

namespace {

namespace itanium = llvm::itanium_demangle;
namespace msvc = llvm::ms_demangle;
using itanium::Node;
using itanium::OutputBuffer;

constexpr uint64_t max_depth = 256;

/* An upper bound on the work of printing a node. */
struct alignas(16) Cost {
    /* NOLINTBEGIN(misc-non-private-member-variables-in-classes): it is plain data */
    uint64_t size = 1;
    uint64_t depth = 1;
    uint64_t pack_length = 1; /* how often an expansion around it would print it */
    /* NOLINTEND(misc-non-private-member-variables-in-classes) */

    static const Cost &of(const Node *node) {
        return reinterpret_cast<const Cost *>(node)[-1];
    }

    void add_child(const Node *child) {
        if (!child)
            return;
        size += of(child).size;
        depth = std::max(depth, of(child).depth + 1);
        pack_length = std::max(pack_length, of(child).pack_length);
    }

    template <typename Part> void add(const Part &part) {
        if constexpr (std::is_convertible_v<Part, const Node *>) {
            add_child(part);
        } else if constexpr (std::is_same_v<Part, itanium::NodeArray>) {
            for (const Node *child : part)
                add_child(child);
        } else if constexpr (std::is_same_v<Part, std::string_view>) {
            size += part.size();
        }
    }

    /* A pack prints one element at a time. */
    void set_to_pack(itanium::NodeArray elements) {
        size = 1;
        for (const Node *element : elements)
            size = std::max(size, of(element).size + 1);
        pack_length = std::max<uint64_t>(pack_length, elements.size());
    }
};

/* A forward reference is made before its target, which must then fit in this. A target that leads
 * back to a forward reference cannot, so cycles are refused too. */
constexpr Cost forward_allowance = {4096, 32, 1};

template <typename T>
constexpr bool expands_packs =
    std::is_same_v<T, itanium::ParameterPackExpansion> || std::is_same_v<T, itanium::FoldExpr> ||
    std::is_same_v<T, itanium::SizeofParamPackExpr>;

/* The parser's allocator. It keeps each node's cost just before the node. */
class WeighingAllocator {
  public:
    template <typename T, typename... Parts> T *makeNode(Parts &&...parts) {
        Cost cost;
        (cost.add(parts), ...);
        if constexpr (std::is_same_v<T, itanium::ParameterPack>)
            cost.set_to_pack(parts...);
        if constexpr (std::is_same_v<T, itanium::ForwardTemplateReference>)
            cost = forward_allowance;
        if constexpr (expands_packs<T>) {
            cost.size *= cost.pack_length;
            cost.pack_length = 1;
        }
        if (cost.size > USP_MAX_DEMANGLED_SIZE || cost.depth > max_depth)
            usp_demangler_give_up();

        Cost *header = new (std::malloc(sizeof(Cost) + sizeof(T))) Cost(cost);
        T *node = new (header + 1) T(std::forward<Parts>(parts)...);
        if constexpr (std::is_same_v<T, itanium::ForwardTemplateReference>)
            forward_references.push_back(node);
        return node;
    }

    static void *allocateNodeArray(size_t count) {
        return std::malloc(count * sizeof(void *));
    }

    bool forward_references_fit() {
        return std::all_of(forward_references.begin(), forward_references.end(), fits);
    }

    void check_stack() const {
        char here = 0;
        if (reinterpret_cast<uintptr_t>(&here) < stack_limit)
            usp_demangler_give_up();
    }

  private:
    static bool fits(const itanium::ForwardTemplateReference *reference) {
        if (!reference->Ref)
            return false;
        const Cost &cost = Cost::of(reference->Ref);
        return cost.size < forward_allowance.size && cost.depth < forward_allowance.depth &&
               cost.pack_length == 1;
    }

    itanium::PODSmallVector<itanium::ForwardTemplateReference *, 4> forward_references;
    uintptr_t stack_limit = usp_demangler_stack_limit();
};

struct Parser : itanium::AbstractManglingParser<Parser, WeighingAllocator> {
    using AbstractManglingParser::AbstractManglingParser;
};

using ParserBase = itanium::AbstractManglingParser<Parser, WeighingAllocator>;

} // namespace

/* The parser has no hook for its depth, but each cycle in it looks ahead in one of these ways. */

template <> char ParserBase::look(unsigned ahead) const {
    ASTAllocator.check_stack();
    return static_cast<size_t>(Last - First) > ahead ? First[ahead] : '\0';
}

template <> bool ParserBase::consumeIf(std::string_view word) {
    ASTAllocator.check_stack();
    bool is_next = numLeft() >= word.size() && std::memcmp(First, word.data(), word.size()) == 0;
    First += is_next ? word.size() : 0;
    return is_next;
}

namespace {

const char *finish(OutputBuffer &out) {
    out += '\0';
    return out.getBuffer();
}

/* The parser skips only the outermost parameters, which leaves those of a thunk's target. */
void print_plain_name(const Node *node, OutputBuffer &out) {
    if (node->getKind() == Node::KDotSuffix)
        static_cast<const itanium::DotSuffix *>(node)->match(
            [&](const Node *stem, std::string_view) { node = stem; });
    while (node->getKind() == Node::KSpecialName)
        static_cast<const itanium::SpecialName *>(node)->match(
            [&](std::string_view words, const Node *target) {
                out += words;
                node = target;
            });
    if (node->getKind() == Node::KFunctionEncoding)
        node = static_cast<const itanium::FunctionEncoding *>(node)->getName();
    node->print(out);
}

const char *demangle_itanium(std::string_view name, bool with_parameters) {
    bool is_block = name.find("___Z") <= 1; /* its parameters come before its suffix */
    Parser parser(name.data(), name.data() + name.size());
    const Node *root = parser.parse(with_parameters || is_block);
    if (!root || !parser.ASTAllocator.forward_references_fit())
        return nullptr;
    OutputBuffer out;
    if (with_parameters)
        root->print(out);
    else
        print_plain_name(root, out);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): malloc is renamed to an arena's */
    return finish(out);
}

const char *demangle_msvc(std::string_view name, bool with_parameters) {
    constexpr int brief = msvc::OF_NoAccessSpecifier | msvc::OF_NoCallingConvention |
                          msvc::OF_NoMemberType | msvc::OF_NoReturnType;
    msvc::Demangler parser;
    const msvc::SymbolNode *symbol = parser.parse(name);
    if (parser.Error || !symbol)
        return nullptr;
    OutputBuffer out;
    if (with_parameters || !symbol->Name)
        symbol->output(out, static_cast<msvc::OutputFlags>(brief));
    else
        symbol->Name->output(out, static_cast<msvc::OutputFlags>(msvc::OF_NoTagSpecifier |
                                                                 msvc::OF_NoCallingConvention));
    return finish(out);
}

} // namespace

const char *usp_llvm_demangle(const usp_mangled_name *name) {
    std::string_view text(name->text, name->size);
    switch (name->scheme) {
    case USP_MANGLING_ITANIUM:
        return demangle_itanium(text, name->with_parameters);
    case USP_MANGLING_MSVC:
        return demangle_msvc(text, name->with_parameters);
    case USP_MANGLING_RUST:
        return llvm::rustDemangle(text);
    default:
        return nullptr;
    }
}
