from corner_metadrive.cli import options


def estimate(
    planner: options.Planner = "idm-mobil",
    planner_arg: options.PlannerArgs = None,
    data: options.Data = None,
    histories: options.Histories = None,
    draws: options.Draws = 1,
    split: options.Split = "test",
    seed: options.Seed = 0,
    traffic: options.Traffic = "scripted",
    sim: options.Sim = "metadrive",
    physics: options.Physics = "kinematic",
    timeout: options.Timeout = 60.0,
    workers: options.Workers = None,
    ray: options.Ray = None,
    device: options.Device = "cpu",
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    resume: options.Resume = False,
) -> None:
    """Estimate how often events would happen in natural traffic.

    Drives seven strata of p in each of 500 histories, and checks the result against all the held-out recorded futures.
    """
    from corner_metadrive.campaign.estimate import estimate

    with options.run_folder(out, "estimate") as folder:
        found = estimate(
            planner,
            planner_args=options.planner_arguments(planner_arg),
            data=data,
            histories=histories,
            draws=draws,
            split=split,
            seed=seed,
            traffic=traffic,
            sim=sim,
            physics=physics,
            timeout=timeout,
            workers=workers,
            ray=ray,
            device=device,
            out=folder,
            overwrite=overwrite,
            resume=resume,
        )
    print(f"{found}\n\nRates: {found.run.path / 'estimate.parquet'}")
