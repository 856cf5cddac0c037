#include "cli/campaigns/campaign_commands.h"

#include "cli/flags/shared_flags.h"

namespace landrace {

void AddHostingFlags(Grammar app, CampaignFlags& flags) {
  app.Toggle("--slurm", flags.slurm, "Have Slurm run the workers");
  app.Toggle("--detach", flags.detach, "And the coordinator too; returns at once");
  app.Value("--slurm-workers", "N", flags.slurm_workers, "Jobs in the workers' array (1)");
  app.Values("--slurm-flag", "--NAME=VALUE", flags.slurm_flags, "A flag for the workers' sbatch");
  app.Value("--state-dir", "DIR", flags.state_dir, "A local disk for the live store");
  app.Value("--checkpoint-every", "TIME", flags.checkpoint_every, "With --state-dir (1m)");
  app.Value("--job", "ROLE", flags.job, "This is a detached run's job", Grammar::Need::kHidden);
}

void DeclareCampaignCommands(Grammar program, Invocation& in) {
  const Grammar compare =
      AddCommand(program, in, "compare", CompareCommand,
                 "Set runs side by side: best time, coverage, QD score and cost", "runs/a runs/b");
  compare.Operands("DIR", in.campaign.folders, "Runs' folders");

  const Grammar backup =
      AddCommand(program, in, "backup", BackupCommand, "Copy a run consistently, also a live one",
                 "runs/rmsnorm --out backups/monday");
  backup.Operand("DIR", in.folder, "The run's folder");
  backup.Value("--out", "DIR", in.out, "The copy's folder", Grammar::Need::kRequired);
}

}  // namespace landrace
