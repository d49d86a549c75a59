/* Prices an order such as "tea=3", and has two bugs that crash it.
 * docs/guides/crashes.md ships it with a crash reporter, and sorts out the dumps. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <unspool/self.h>

typedef struct product {
    const char *name;
    int cents;
} product;

product catalogue[] = {{"tea", 450}, {"coffee", 700}, {NULL, 0}};

static const product *find_product(const char *name) {
    for (const product *entry = catalogue; entry->name; entry++)
        if (strcmp(entry->name, name) == 0)
            return entry;
    return NULL;
}

static int price_of(const char *name) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the first bug */
    return find_product(name)->cents;
}

static int parse_quantity(const char *text) {
    int quantity = atoi(text);
    if (quantity <= 0)
        abort(); /* the second bug: a customer's mistake is no reason to end */
    return quantity;
}

int main(int argc, char **argv) {
    usp_crash_options options = {.size = sizeof options, .dump_folder = "dumps", .version = "1.4"};
    usp_crash_handler_install_with(&options, NULL);

    char *equals = argc == 2 ? strchr(argv[1], '=') : NULL;
    if (!equals) {
        fputs("usage: orders PRODUCT=QUANTITY\n", stderr);
        return EXIT_FAILURE;
    }
    usp_crash_annotate("order", argv[1], NULL);
    *equals = '\0';
    int quantity = parse_quantity(equals + 1);
    printf("%d cents\n", price_of(argv[1]) * quantity);
    return EXIT_SUCCESS;
}
