/* The paths have the shapes that systemd, the kubelet and the container runtimes document. */
#include "base/text.h"
#include "source/process/cgroup_path.h"
#include "support/unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "6f1c2a3e-1111-4222-8333-944445555666"
#define SYSTEMDS_UID "6f1c2a3e_1111_4222_8333_944445555666"

static void check(const char *text, const char *unit, const char *container, const char *pod) {
    usp_cgroup_facts facts = usp_read_cgroup_facts(usp_bytes_of_string(text));
    if (!usp_text_is(facts.unit, unit) || !usp_text_is(facts.container, container) ||
        !usp_text_is(facts.pod, pod))
        fail_msg("%s", text);
}

static void the_innermost_unit_counts(void **state) {
    (void)state;
    check("0::/\n", "", "", "");
    check("0::/system.slice/web.service\n", "web.service", "", "");
    check("0::/system.slice/web.service/workers\n", "web.service", "", "");
    check("0::/user.slice/user-1000.slice/user@1000.service/app.slice/editor.scope\n",
          "editor.scope", "", "");
    check("0::/system.slice/a:b.service\n", "a:b.service", "", "");
}

static void containers_are_no_units(void **state) {
    (void)state;
    check("0::/docker/" ID "\n", "", ID, "");
    check("0::/system.slice/docker-" ID ".scope\n", "", ID, "");
    check("0::/machine.slice/libpod-" ID ".scope/container\n", "", ID, "");
    check("0::/machine.slice/libpod-conmon-" ID ".scope\n", "libpod-conmon-" ID ".scope", "", "");
    check("0::/lxc.payload.web/system.slice/cron.service\n", "cron.service", "web", "");
    check("0::/machine.slice/systemd-nspawn@web.service/payload\n", "", "web", "");
}

static void pods_are_found_under_either_driver(void **state) {
    (void)state;
    check("0::/kubepods/burstable/pod" UID "/" ID "\n", "", ID, UID);
    check("0::/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod" SYSTEMDS_UID
          ".slice/crio-" ID ".scope\n",
          "", ID, SYSTEMDS_UID);
    check("0::/../../pod" UID "/" ID "\n", "", ID, UID);
    assert_true(
        usp_text_is(usp_read_cgroup_facts(usp_bytes_of_string("0::/../../a/b")).path, "/a/b"));
    check("0::/podcast/ipod" UID "\n", "", "", "");
}

static void of_several_hierarchies_systemds_is_taken(void **state) {
    (void)state;
    const char *hybrid = "3:cpu,cpuacct:/other.service\n1:name=systemd:/web.service\n0::/\n";
    check(hybrid, "web.service", "", "");
    check("3:cpu:/\n2:memory:/docker/" ID "\n1:name=systemd:/\n", "", ID, "");
    assert_false(usp_read_cgroup_facts(usp_bytes_of_string(hybrid)).is_unified);
    assert_true(usp_read_cgroup_facts(usp_bytes_of_string("0::/a\n")).is_unified);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_innermost_unit_counts),
        cmocka_unit_test(containers_are_no_units),
        cmocka_unit_test(pods_are_found_under_either_driver),
        cmocka_unit_test(of_several_hierarchies_systemds_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
