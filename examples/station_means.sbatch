#!/bin/bash
#SBATCH --nodes=16
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=32
#SBATCH --mem=8G

srun dryas run --engine mpi --report run.html station_means.py readings means.csv
