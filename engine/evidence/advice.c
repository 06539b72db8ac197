#include "evidence/advice.h"

#include "base/shell.h"

struct rp_phrase rp_binding_advice(const struct rp_nic_names *nic)
{
	struct rp_phrase devices = rp_phrase("%s", nic->netdev);
	const char *pronoun = "it";

	if (nic->rdma_device[0]) {
		devices = rp_phrase("%s and %s", nic->netdev, nic->rdma_device);
		pronoun = "them";
	}
	return rp_phrase("Run 'modprobe vfio-pci; dpdk-devbind.py --force -b vfio-pci %s', and "
			 "then use '-d %s --sgid FREE_ADDRESS'. That takes %s from the kernel, and "
			 "ends every connection on %s. To undo it, run 'dpdk-devbind.py -b %s %s'.",
			 nic->pci, nic->pci, devices.s, pronoun, rp_shell_word(nic->driver).s,
			 nic->pci);
}

struct rp_phrase rp_roce_switch_commands(const char *pci, const char *auxiliary, bool on)
{
	struct rp_phrase handle = rp_phrase("pci/%s", rp_shell_word(pci).s);

	if (auxiliary[0])
		handle = rp_phrase("auxiliary/%s", rp_shell_word(auxiliary).s);
	return rp_phrase("devlink dev param set %s name enable_roce value %s cmode driverinit; "
			 "devlink dev reload %s",
			 handle.s, on ? "true" : "false", handle.s);
}
