#include "crash/windows/dump_file.h"

#include "crash/windows/native.h"

enum {
    ANY_SHARING = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
    LISTING_SIZE = 8192,
};

static const NTSTATUS access_is_denied = (NTSTATUS)0xc0000022;
static const NTSTATUS name_is_taken = (NTSTATUS)0xc0000035;
static const NTSTATUS quota_is_exceeded = (NTSTATUS)0xc0000044;
static const NTSTATUS disk_is_full = (NTSTATUS)0xc000007f;
static const NTSTATUS disk_is_protected = (NTSTATUS)0xc00000a2;

static const char own_mark[] = USP_DUMP_OWN_MARK;

typedef union identifier {
    SID sid;
    uint8_t room[SECURITY_MAX_SID_SIZE];
} identifier;

static identifier user;
static union {
    ACL list;
    DWORD room[(sizeof(ACL) + sizeof(ACCESS_ALLOWED_ACE) + sizeof(identifier)) / sizeof(DWORD)];
} permissions;
static SECURITY_DESCRIPTOR owner_only;

static bool find_user(void) {
    struct {
        TOKEN_USER token_user;
        identifier room;
    } found;
    HANDLE token = NULL;
    if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token))
        return false;
    bool is_found = GetTokenInformation(token, TokenUser, &found, sizeof found, &(DWORD){0});
    CloseHandle(token);
    return is_found && CopySid(sizeof user, &user, found.token_user.User.Sid);
}

/* A protected list inherits nothing from the folder. Wine gives the rights of the user to the Unix
 * group too, but those of any other owner only to the Unix user. */
bool usp_dump_file_prepare(void) {
    static SID creator = {
        SID_REVISION, 1, {SECURITY_CREATOR_SID_AUTHORITY}, {SECURITY_CREATOR_OWNER_RID}};
    SID *owner = usp_native.is_wine ? &creator : &user.sid;
    return find_user() && InitializeAcl(&permissions.list, sizeof permissions, ACL_REVISION) &&
           AddAccessAllowedAce(&permissions.list, ACL_REVISION, FILE_ALL_ACCESS & ~FILE_EXECUTE,
                               owner) &&
           InitializeSecurityDescriptor(&owner_only, SECURITY_DESCRIPTOR_REVISION) &&
           SetSecurityDescriptorOwner(&owner_only, owner, FALSE) &&
           SetSecurityDescriptorDacl(&owner_only, TRUE, &permissions.list, FALSE) &&
           SetSecurityDescriptorControl(&owner_only, SE_DACL_PROTECTED, SE_DACL_PROTECTED);
}

/* Returns the size in bytes, without a terminator; or 0. */
static USHORT widen(usp_bytes text, wchar_t *wide, size_t capacity) {
    int length = MultiByteToWideChar(CP_UTF8, 0, (const char *)text.data, (int)text.size, wide,
                                     (int)capacity);
    return (USHORT)((size_t)length * sizeof *wide);
}

typedef struct opening {
    ACCESS_MASK access;
    ULONG disposition, options;
    SECURITY_DESCRIPTOR *security;
} opening;

/* `name` counts from `folder`, or from the root of the system's names if that is NULL. */
static NTSTATUS open_entry(HANDLE folder, usp_bytes name, opening how, HANDLE *file) {
    wchar_t wide[USP_PATH_SIZE];
    USHORT size = widen(name, wide, USP_COUNT_OF(wide));
    OBJECT_ATTRIBUTES attributes = {.Length = sizeof attributes,
                                    .RootDirectory = folder,
                                    .ObjectName = &(UNICODE_STRING){size, size, wide},
                                    .Attributes = OBJ_CASE_INSENSITIVE,
                                    .SecurityDescriptor = how.security};
    IO_STATUS_BLOCK result;
    return usp_native.create_file(file, how.access | SYNCHRONIZE, &attributes, &result, NULL,
                                  FILE_ATTRIBUTE_NORMAL, ANY_SHARING, how.disposition,
                                  how.options | FILE_SYNCHRONOUS_IO_NONALERT, NULL, 0);
}

/* The system's own spelling of a full path. */
static void add_native_path(usp_safe_text *text, const char *path) {
    usp_safe_add(text, "\\??\\");
    if (usp_starts_with(path, "\\\\?\\") || usp_starts_with(path, "\\\\.\\")) {
        path += strlen("\\\\?\\");
    } else if (usp_starts_with(path, "\\\\")) {
        usp_safe_add(text, "UNC");
        path++;
    }
    usp_safe_add(text, path);
}

static bool open_folder(usp_dump_file *dump) {
    static const opening how = {FILE_LIST_DIRECTORY, FILE_OPEN_IF, FILE_DIRECTORY_FILE, NULL};
    char room[USP_PATH_SIZE];
    usp_safe_text path = USP_SAFE_TEXT_IN(room);
    add_native_path(&path, dump->settings->dump_folder);
    usp_bytes whole = usp_safe_text_bytes(&path);
    if (NT_SUCCESS(open_entry(NULL, whole, how, &dump->folder)))
        return true;
    for (size_t size = 0; size < whole.size; size++) {
        HANDLE parent = NULL;
        if (whole.data[size] == '\\' &&
            NT_SUCCESS(open_entry(NULL, usp_bytes_clip(whole, 0, size), how, &parent)))
            CloseHandle(parent);
    }
    return NT_SUCCESS(open_entry(NULL, whole, how, &dump->folder));
}

static bool note_failure(usp_dump_file *dump, NTSTATUS status) {
    if (status == disk_is_full || status == quota_is_exceeded)
        dump->failure = "the disk is full";
    else if (status == access_is_denied || status == disk_is_protected)
        dump->failure = "writing is not permitted";
    else if (!NT_SUCCESS(status))
        dump->failure = "writing failed";
    return !dump->failure;
}

/* Calls `claim` with one name after another, until one is free. */
static bool claim_name(usp_dump_file *dump, const char *suffix,
                       NTSTATUS (*claim)(usp_dump_file *dump)) {
    NTSTATUS status = name_is_taken;
    for (unsigned i = 0; i < USP_DUMP_NAME_ATTEMPTS && status == name_is_taken; i++) {
        usp_safe_text name = USP_SAFE_TEXT_IN(dump->name);
        usp_dump_add_name(&name, dump->program, dump->time + i, GetCurrentProcessId());
        usp_safe_add(&name, suffix);
        status = claim(dump);
    }
    return note_failure(dump, status);
}

static NTSTATUS create_file(usp_dump_file *dump) {
    opening how = {GENERIC_WRITE | DELETE, FILE_CREATE, FILE_NON_DIRECTORY_FILE, &owner_only};
    return open_entry(dump->folder, usp_bytes_of_string(dump->name), how, &dump->file);
}

static NTSTATUS rename_file(usp_dump_file *dump) {
    union {
        FILE_RENAME_INFORMATION target;
        uint8_t room[sizeof(FILE_RENAME_INFORMATION) + sizeof(wchar_t[USP_DUMP_NAME_SIZE])];
    } change = {.target.RootDirectory = dump->folder};
    wchar_t wide[USP_DUMP_NAME_SIZE];
    change.target.FileNameLength = widen(usp_bytes_of_string(dump->name), wide, USP_COUNT_OF(wide));
    memcpy(change.room + offsetof(FILE_RENAME_INFORMATION, FileName), wide,
           change.target.FileNameLength);
    IO_STATUS_BLOCK result;
    return usp_native.set_file(dump->file, &result, &change, sizeof change, FileRenameInformation);
}

bool usp_dump_file_create(usp_dump_file *dump) {
    if (!open_folder(dump))
        dump->failure = "the folder cannot be made";
    else if (!claim_name(dump, USP_DUMP_PART_SUFFIX, create_file))
        CloseHandle(dump->folder);
    return !dump->failure;
}

bool usp_dump_file_write(void *context, uint64_t offset, usp_bytes bytes) {
    usp_dump_file *dump = context;
    dump->size = usp_max(dump->size, offset + bytes.size);
    if (dump->size > dump->settings->max_dump_bytes) {
        dump->failure = "the dump exceeds the folder's limit; see UNSPOOL_CRASH_MAX_BYTES";
        return false;
    }
    IO_STATUS_BLOCK result = {0};
    LARGE_INTEGER place = {.QuadPart = (LONGLONG)offset};
    NTSTATUS status = usp_native.write_file(dump->file, NULL, NULL, NULL, &result, bytes.data,
                                            (ULONG)bytes.size, &place, NULL);
    bool is_short = NT_SUCCESS(status) && result.Information < bytes.size;
    return note_failure(dump, is_short ? disk_is_full : status);
}

static void close_and_remove(HANDLE file) {
    IO_STATUS_BLOCK result;
    FILE_DISPOSITION_INFORMATION removal = {TRUE};
    usp_native.set_file(file, &result, &removal, sizeof removal, FileDispositionInformation);
    CloseHandle(file);
}

static void list_entries(void *folder, void (*visit)(void *visitor, const char *name),
                         void *visitor) {
    uint64_t listing[LISTING_SIZE / sizeof(uint64_t)];
    IO_STATUS_BLOCK result;
    for (BOOLEAN is_first = TRUE; NT_SUCCESS(
             usp_native.list_folder(folder, NULL, NULL, NULL, &result, listing, sizeof listing,
                                    FileNamesInformation, FALSE, NULL, is_first));
         is_first = FALSE) {
        const FILE_NAMES_INFORMATION *entry = NULL;
        for (size_t at = 0; !entry || entry->NextEntryOffset; at += entry->NextEntryOffset) {
            entry = (const void *)((const uint8_t *)listing + at);
            char name[USP_DUMP_NAME_SIZE] = "";
            if (WideCharToMultiByte(CP_UTF8, 0, entry->FileName,
                                    (int)(entry->FileNameLength / sizeof(wchar_t)), name,
                                    sizeof name - 1, NULL, NULL))
                visit(visitor, name);
        }
    }
}

/* A link is opened itself, and not followed. */
static bool open_existing(HANDLE folder, const char *name, ACCESS_MASK access, HANDLE *file) {
    opening how = {access, FILE_OPEN, FILE_NON_DIRECTORY_FILE | FILE_OPEN_REPARSE_POINT, NULL};
    return NT_SUCCESS(open_entry(folder, usp_bytes_of_string(name), how, file));
}

static bool is_owned_by_user(HANDLE file) {
    struct {
        SECURITY_DESCRIPTOR descriptor;
        identifier room;
    } security;
    void *owner = NULL;
    return GetKernelObjectSecurity(file, OWNER_SECURITY_INFORMATION, &security, sizeof security,
                                   &(DWORD){0}) &&
           GetSecurityDescriptorOwner(&security, &owner, &(BOOL){FALSE}) && owner &&
           EqualSid(owner, &user);
}

static bool holds_at(HANDLE file, uint64_t offset, const char expected[sizeof own_mark]) {
    char found[sizeof own_mark];
    OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    DWORD size = 0;
    return ReadFile(file, found, sizeof found, &size, &place) && size == sizeof found &&
           memcmp(found, expected, sizeof found) == 0;
}

/* A handler that was killed has left a part whose header is still zero. */
static bool was_written_by_handler(HANDLE file, const char *name, uint64_t size) {
    static const char no_header[sizeof own_mark] = {0};
    return size >= sizeof own_mark &&
           (holds_at(file, size - sizeof own_mark, own_mark) ||
            (usp_ends_with(name, USP_DUMP_PART_SUFFIX) && holds_at(file, 0, no_header)));
}

static bool measure_own_entry(void *folder, const char *name, uint64_t *size) {
    HANDLE file = NULL;
    if (!open_existing(folder, name, GENERIC_READ, &file))
        return false;
    LARGE_INTEGER length = {0};
    GetFileSizeEx(file, &length);
    *size = (uint64_t)length.QuadPart;
    bool is_own = is_owned_by_user(file) && was_written_by_handler(file, name, *size);
    CloseHandle(file);
    return is_own;
}

static void remove_entry(void *folder, const char *name) {
    HANDLE file = NULL;
    if (open_existing(folder, name, DELETE, &file))
        close_and_remove(file);
}

void usp_dump_file_close(usp_dump_file *dump, bool is_whole) {
    if (!is_whole && !dump->failure)
        dump->failure = "writing failed";
    usp_bytes mark = {(const uint8_t *)own_mark, sizeof own_mark};
    if (is_whole && usp_dump_file_write(dump, dump->size, mark) &&
        claim_name(dump, "", rename_file))
        CloseHandle(dump->file);
    else
        close_and_remove(dump->file);
    usp_dump_folder folder = {dump->folder, list_entries, measure_own_entry, remove_entry};
    usp_dump_folder_trim(&folder, dump->settings, dump->name);
    CloseHandle(dump->folder);
}
