#include <stdio.h>

int main(int count, char **arguments) {
    return printf("%s has %d arguments\n", arguments[0], count);
}
