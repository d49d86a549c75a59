/* An exported function for each way in which Windows x86 decorates a C name. */
#ifdef _WIN32
#define EXPORTED(convention) __declspec(dllexport) __attribute__((convention))
#else
#define EXPORTED(convention)
#endif

#define FUNCTION(convention, name, factor)                                                         \
    EXPORTED(convention) int name(int x);                                                          \
    EXPORTED(convention) int name(int x) {                                                         \
        return x * (factor);                                                                       \
    }

FUNCTION(cdecl, by_cdecl, 3)
FUNCTION(stdcall, by_stdcall, 5)
FUNCTION(fastcall, by_fastcall, 7)
FUNCTION(vectorcall, by_vectorcall, 9)
FUNCTION(vectorcall, _underscored, 11) /* NOLINT: the underscore is what is tested */

int start(void);

int start(void) {
    return 0;
}
