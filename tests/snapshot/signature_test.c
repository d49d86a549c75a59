/* Plain names, and the parts that functions and libraries play. */
#include "support/unit.h"

#include "snapshot/signature/parts.h"
#include "snapshot/signature/plain_name.h"

static void spellings_of_one_function_agree(void **state) {
    (void)state;
    static const struct {
        const char *plain;
        const char *spellings[12];
    } rows[] = {
        {"parse",
         {"parse", "parse.cold", "parse.cold.1", "parse.part.0", "parse.isra.0.cold",
          "parse.constprop.3", "parse.llvm.8412994113", "parse.lto_priv.0", "_parse@8", "@parse@8",
          "parse@@LIB_1.0", "__parse_block_invoke_2"}},
        {"ns::parse",
         {"ns::parse(char const*, int)", "ns::parse(int) (.cold)", "ns::parse(int) [clone .part.0]",
          "ns::(anonymous namespace)::parse(int)", "ns::`anonymous namespace'::parse",
          "ns::?A0x1b2c3d4e::parse", "ns::parse[abi:cxx11](int)",
          "int __cdecl ns::parse(char const *)", "char const* ns::parse<a::b<int>, (c)1>(d (*)(e))",
          "decltype(fp->x) ns::parse<int>(int)", "ns::parse::h0123456789abcdef",
          "ns[1a2b]::parse::<u8>"}},
        {"ns::run",
         {"ns::run()::{lambda(int)#1}::operator()(int) const", "ns::run()::$_0::operator()() const",
          "auto ns::run(int) const &::'lambda'(auto)::operator()<int>(auto) const",
          "ns::run::<lambda_1>::operator()", "`ns::run'::`1'::<lambda_1>::operator()",
          "public: __cdecl `void __cdecl ns::run(void)'::`2'::<lambda_9f>::operator()(void) const",
          "ns::run::__l2::<lambda>", "ns::run::(lambda at 3:5)::operator()", "ns::run::{{closure}}",
          "ns::run::{closure#0}", "ns::run::closure$0",
          "invocation function for block in ns::run()"}},
        {"a::List::get",
         {"a::List<int>::get(unsigned long) const", "a::List<std::pair<int,char> >::get",
          "public: virtual int & __thiscall a::List<int>::get(int) const",
          "non-virtual thunk to a::List<int>::get()", "<a::List<T> as b::Get>::get",
          "<a::List<u8>>::get", "<&mut a::List as b::Get<fn() -> u8>>::get"}},
        {"core::Index::index",
         {"<usize as core::Index<[T]>>::index", "<[T] as core::Index>::index"}},
        {"", {"<[u8]>::len", "<lambda_1>::operator()", "", "(", "<", "@"}},
        {"A::operator<<", {"A::operator<<(int)", "A& A::operator<< <int>(int)", "A::operator <<"}},
        {"A::operator()", {"A::operator()(int) const", "A::operator()"}},
        {"A::operator bool", {"A::operator bool() const", "A::operator bool"}},
        {"operator delete", {"operator delete(void*)", "void __cdecl operator delete[](void *)"}},
        {"A::~A", {"A<int>::~A()", "A<int>::~A<int>"}},
        {"f::Local::g", {"f(int)::Local::g()", "f::Local::g", "`f'::`2'::Local::g"}},
        {"x.org/a.List.Get", {"x.org/a.(*List).Get", "x.org/a.(*List[...]).Get.func1.2"}},
        {"-[View draw:]", {"-[View draw:]", "__13-[View draw:]_block_invoke"}},
    };
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        for (size_t j = 0; j < USP_COUNT_OF(rows[i].spellings) && rows[i].spellings[j]; j++) {
            char plain[USP_PLAIN_NAME_SIZE];
            if (strcmp(usp_plain_name(rows[i].spellings[j], plain), rows[i].plain) != 0)
                fail_msg("%s became %s", rows[i].spellings[j], plain);
        }
    }
}

static void a_long_name_is_cut(void **state) {
    (void)state;
    char name[4 * USP_PLAIN_NAME_SIZE] = {0};
    char plain[USP_PLAIN_NAME_SIZE];
    memset(name, 'x', sizeof name - 1);
    assert_int_equal(strlen(usp_plain_name(name, plain)), USP_PLAIN_NAME_SIZE - 1);
}

static void functions_play_their_parts(void **state) {
    (void)state;
    static const struct {
        usp_part part;
        const char *names[10];
    } rows[] = {
        {USP_PART_OWN,
         {"start", "restore", "free_list", "abort_transfer", "core::Parser::read", "List::free",
          "__pyx_f_parse", "dl_open", "check_header", "a b"}},
        {USP_PART_HELPER,
         {"die", "xmalloc", "log_fatal", "base::FatalError", "Vec::operator[]", "util::check"}},
        {USP_PART_MAIN, {"main", "wWinMain", "main.main"}},
        {USP_PART_SYSTEM,
         {"_start", "__memmove_avx_unaligned", "std::vector::at", "core::option::unwrap_failed",
          "_int_free", "__asan::ReportGenericError", "runtime.mapassign", "_assert", ""}},
        {USP_PART_DEAD_END,
         {"free", "cfree", "__GI___libc_free", "operator delete", "_CxxThrowException",
          "core::panicking::panic_fmt", "runtime.gopanic"}},
        {USP_PART_SIGNAL, {"__restore_rt", "_sigtramp", "KiUserExceptionDispatcher"}},
    };
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++)
        for (size_t j = 0; j < USP_COUNT_OF(rows[i].names) && rows[i].names[j]; j++)
            if (usp_part_of_function(rows[i].names[j], false) != rows[i].part)
                fail_msg("%s plays part %d", rows[i].names[j],
                         usp_part_of_function(rows[i].names[j], false));
}

static void libraries_are_told_by_their_whole_stem(void **state) {
    (void)state;
    static const char *const system[] = {"libc.so.6",       "libc-2.31.so",   "ld-musl-x86_64.so.1",
                                         "libc++abi.dylib", "KERNELBASE.dll", "libsystem_c.dylib"};
    static const char *const others[] = {"libcurl.so.4", "libmine.so", "ldap", "app.exe", ""};
    for (size_t i = 0; i < USP_COUNT_OF(system); i++)
        assert_true(usp_is_system_library(system[i]));
    for (size_t i = 0; i < USP_COUNT_OF(others); i++)
        assert_false(usp_is_system_library(others[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_of_one_function_agree),
        cmocka_unit_test(a_long_name_is_cut),
        cmocka_unit_test(functions_play_their_parts),
        cmocka_unit_test(libraries_are_told_by_their_whole_stem),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
